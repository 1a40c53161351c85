/*
 * The four loops that McCalpin's STREAM defines, over arrays that are larger than a TLB's reach.
 * Debian has no package of STREAM itself.
 *
 * Usage: arrays copy|scale|add|triad PASSES
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH (1L << 19)
#define FACTOR 3.0

/* Being volatile, the loops are neither dropped nor turned into calls of memcpy(). */
static volatile double a[LENGTH], b[LENGTH], c[LENGTH];

static void copy(void)
{
    for (long i = 0; i < LENGTH; i++)
        c[i] = a[i];
}

static void scale(void)
{
    for (long i = 0; i < LENGTH; i++)
        b[i] = FACTOR * c[i];
}

static void add(void)
{
    for (long i = 0; i < LENGTH; i++)
        c[i] = a[i] + b[i];
}

static void triad(void)
{
    for (long i = 0; i < LENGTH; i++)
        a[i] = b[i] + FACTOR * c[i];
}

static const struct {
    const char *name;
    void (*run)(void);
} loops[] = {{"copy", copy}, {"scale", scale}, {"add", add}, {"triad", triad}};

int main(int count, char **arguments)
{
    for (size_t loop = 0; count == 3 && loop < sizeof(loops) / sizeof(*loops); loop++) {
        if (strcmp(arguments[1], loops[loop].name) != 0)
            continue;
        for (long passes = strtol(arguments[2], NULL, 10); passes > 0; passes--)
            loops[loop].run();
        return 0;
    }
    fputs("usage: arrays copy|scale|add|triad PASSES\n", stderr);
    return 2;
}

/* Keeps the last lines that go to print(), and shows them after what a failed check has to say. */
#include <stdio.h>
#include <string.h>

#include "kernel/lib/base.h"

#define KEPT 5

static char lines[KEPT][200];
static unsigned count;

/* Not every exercise's machine has one. */
__attribute__((weak)) void __real_print(const char *text, ...) PRINTF(1, 2);

void __wrap_print(const char *text, ...) PRINTF(1, 2);
void __wrap_print(const char *text, ...)
{
    char *line = lines[count++ % KEPT];
    va_list arguments;

    va_start(arguments, text);
    vsnprintf(line, sizeof(lines[0]), text, arguments);
    va_end(arguments);
    if (__real_print)
        __real_print("%s", line);
}

/* The grader shows nothing of a check that passes. */
__attribute__((destructor)) static void show_lines(void)
{
    for (unsigned i = count - MIN(count, KEPT); i < count; i++)
        printf("  printed: %.*s\n", (int)strcspn(lines[i % KEPT], "\n"), lines[i % KEPT]);
}

/* Any file gets one clear error, or settings that are in range and can be written down again. */
#include "kernel/config/reader.h"
#include "scripts/host/config/show.h"
#include "test/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#define FILE_NAME "a.cfg"

static struct config config;
static unsigned errors, cpus;

/* C0, DEL, and C1 as UTF-8 spells it. */
static bool is_printable(const char *text)
{
    for (const u8 *c = (const u8 *)text; *c; c++)
        if (*c < ' ' || *c == 0x7f || (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0))
            return false;
    return true;
}

static void report(bool error, const char *message)
{
    ASSERT(!errors);
    errors += error;
    ASSERT(!strncmp(message, FILE_NAME ":", strlen(FILE_NAME ":")));
    ASSERT(is_printable(message));
}

static void check_guest(const struct guest_config *guest)
{
    ASSERT(strnlen(guest->name, NAME_SIZE) - 1 < NAME_SIZE - 1 && is_printable(guest->name));
    ASSERT(guest->name[0] != '(' && !strpbrk(guest->name, "|\\"));
    for (const struct guest_config *other = config.guests; other < guest; other++)
        ASSERT(strcmp(other->name, guest->name));
    ASSERT(strnlen(guest->kernel, PATH_SIZE) - 1 < PATH_SIZE - 1 && is_printable(guest->kernel));
    ASSERT(strnlen(guest->ramdisk, PATH_SIZE) < PATH_SIZE && is_printable(guest->ramdisk));
    ASSERT(strnlen(guest->cmdline, CMDLINE_SIZE) < CMDLINE_SIZE);
    ASSERT(guest->memory && guest->memory % MIB == 0 && guest->memory <= 1024 * GIB);
    ASSERT(guest->vcpus >= 1 && guest->vcpus <= MAX_VCPUS && guest->cap <= 100 * guest->vcpus);
    ASSERT(guest->weight >= 1 && guest->weight <= 65535 && guest->xpti <= XPTI_DEFAULT);
    for (unsigned i = 0; i < guest->vcpus; i++) {
        ASSERT(!cpuset_empty(guest->hard[i]) && !cpuset_empty(guest->soft[i]));
        ASSERT((guest->hard[i].words[0] | guest->soft[i].words[0]) >> (cpus - 1) <= 1);
    }
}

static void write_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, "%s = '", key);
    for (; *text; text++)
        fprintf(out, strchr("\\'\n", *text) ? "\\%c" : "%c", *text == '\n' ? 'n' : *text);
    fputs("'\n", out);
}

static void write_sets(FILE *out, const char *key, const cpuset_t *sets, unsigned count)
{
    fprintf(out, "%s = [", key);
    for (unsigned i = 0; i < count; i++) {
        fputs("'^0", out);
        for_each_bit (cpu, sets[i].words[0])
            fprintf(out, ",%lu", cpu);
        fputs("',", out);
    }
    fputs("]\n", out);
}

static void write_guest(FILE *out, const struct guest_config *guest)
{
    static const char *const actions[] = {"destroy", "restart", "preserve"};
    static const char *const modes[] = {"on", "off", "classic", "naive", "default"};

    fprintf(out, "[guest]\nmemory = %lu; vcpus = %u; cpu_weight = %u; cap = %u\n",
            guest->memory / MIB, guest->vcpus, guest->weight, guest->cap);
    fprintf(out, "on_crash = %s; on_reboot = %s; xpti = %s\n", actions[guest->on_crash],
            actions[guest->on_reboot], modes[guest->xpti]);
    fprintf(out, "on_poweroff = %s\n", actions[guest->on_poweroff]);
    write_text(out, "name", guest->name);
    write_text(out, "kernel", guest->kernel);
    write_text(out, "ramdisk", guest->ramdisk);
    write_text(out, "cmdline", guest->cmdline);
    write_sets(out, "cpus", guest->hard, guest->vcpus);
    write_sets(out, "cpus_soft", guest->soft, guest->vcpus);
}

/* The settings as a clean file, which the caller frees, or NULL if the text is refused. */
static char *understood(const void *text, size_t size)
{
    struct reader reader;

    errors = 0;
    config_start(&reader, &config, cpus, report);
    bool parsed = config_parse(&reader, FILE_NAME, text, size);
    ASSERT(parsed == !errors);
    if (!parsed)
        return NULL;

    char *clean, value[64];
    size_t length;
    FILE *out = open_memstream(&clean, &length);
    const char *name;
    for (unsigned i = 0; (name = config_show_option(&config.options, i, value, sizeof(value))); i++)
        fprintf(out, "options += '%s=%s'\n", name, value);
    ASSERT(config.guest_count >= 1 && config.guest_count <= MAX_GUESTS);
    for (unsigned i = 0; i < config.guest_count; i++) {
        check_guest(&config.guests[i]);
        write_guest(out, &config.guests[i]);
    }
    fclose(out);
    return clean;
}

static void check_same(const char *clean, const void *text, size_t size)
{
    struct options options = config.options;
    char *again = understood(text, size);

    ASSERT(clean ? again && !strcmp(clean, again) : !again);
    ASSERT(!clean || options.duration == config.options.duration);
    free(again);
}

/* As Notepad would save it: UTF-16, with a byte order mark and CRLF. */
static void check_notepad(const char *clean, const u8 *text, size_t size)
{
    u16 *wide = malloc((2 * size + 1) * sizeof(u16));
    size_t length = 0, i = 0;

    wide[length++] = 0xfeff;
    for (; i < size && text[i] && text[i] < 0x80; i++) {
        if (text[i] == '\n')
            wide[length++] = '\r';
        wide[length++] = text[i];
    }
    if (i == size)
        check_same(clean, wide, length * sizeof(u16));
    free(wide);
}

static void check_file(const u8 *text, size_t size)
{
    char *clean = understood(text, size);

    if (clean)
        check_same(clean, clean, strlen(clean));
    check_notepad(clean, text, size);
    free(clean);
}

/* Few changes to a whole file leave it valid, so its first bytes are also tried as one value. */
static void check_value(const u8 *data, size_t size)
{
    static const char *const keys[] = {"options", "name", "ramdisk", "extra", "memory",
                                       "vcpus",   "cpus", "cap",     "xpti"};
    char value[32] = "", *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    memcpy(value, data, MIN(size, sizeof(value) - 1));
    write_text(out, keys[size % COUNT_OF(keys)], value);
    fputs("kernel = k\n", out);
    fclose(out);
    check_file((const u8 *)text, length);
    free(text);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    cpus = size % 2 ? MAX_CPUS : 6;
    check_file(data, size);
    check_value(data, size);
    return 0;
}

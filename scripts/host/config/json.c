#include "scripts/host/config/json.h"
#include "kernel/config/guest.h"
#include "kernel/config/names.h"
#include "scripts/host/config/show.h"

#include <stdio.h>

static void print_text(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": \"", before, key);
    for (; *text; text++) {
        if ((u8)*text < ' ' || *text == '"' || *text == '\\')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    }
    putchar('"');
}

static void print_choice(const char *key, unsigned index)
{
    char name[KEY_SIZE];

    config_choice_name(config_find(config_keys, key)->choices, index, name, sizeof(name));
    print_text(", ", key, name);
}

static void print_cpus(const cpuset_t *set)
{
    const char *comma = "";

    for_each_cpu_in (cpu, set) {
        unsigned first = cpu;
        while (cpu + 1 < CPUSET_SIZE && cpuset_has(set, cpu + 1))
            cpu++;
        printf("%s%u", comma, first);
        if (cpu > first)
            printf("-%u", cpu);
        comma = ",";
    }
}

static void print_affinity(const char *key, const cpuset_t *sets, unsigned vcpus)
{
    printf(", \"%s\": [", key);
    for (unsigned vcpu = 0; vcpu < vcpus; vcpu++) {
        printf("%s\"", vcpu ? ", " : "");
        print_cpus(&sets[vcpu]);
        putchar('"');
    }
    putchar(']');
}

static void print_guest(const struct guest_config *guest)
{
    print_text("{", "name", guest->name);
    print_text(", ", "kernel", guest->kernel);
    print_text(", ", "ramdisk", guest->ramdisk);
    print_text(", ", "cmdline", guest->cmdline);
    printf(", \"memory\": %lu, \"vcpus\": %u", guest->memory / MIB, guest->vcpus);
    print_affinity("cpus", guest->hard, guest->vcpus);
    print_affinity("cpus_soft", guest->soft, guest->vcpus);
    printf(", \"cpu_weight\": %u, \"cap\": %u", guest->weight, guest->cap);
    print_choice("on_crash", guest->on_crash);
    print_choice("on_reboot", guest->on_reboot);
    print_choice("on_poweroff", guest->on_poweroff);
    print_choice("xpti", guest->xpti);
    print_choice("type", guest->type);
    print_choice("interface", guest->interface);
    print_choice("background", guest->background);
    putchar('}');
}

static void print_places(const struct guest_config *guest, const char *file)
{
    const char *const keys[] = {"kernel", "ramdisk"}, *comma = "";
    const unsigned lines[] = {guest->kernel_line, guest->ramdisk_line};
    char place[2 * PATH_SIZE];

    putchar('{');
    for (unsigned i = 0; i < COUNT_OF(keys); i++) {
        if (!lines[i])
            continue;
        snprintf(place, sizeof(place), "%s:%u", file, lines[i]);
        print_text(comma, keys[i], place);
        comma = ", ";
    }
    putchar('}');
}

/* The last comes first. */
static void print_items(const struct items *items)
{
    char key[KEY_SIZE];

    for (unsigned i = 0; i < LAUNCHER_KEY_COUNT; i++) {
        config_choice_name(LAUNCHER_KEYS, i, key, sizeof(key));
        printf("%s\"%s\": [", i ? ", " : "{", key);
        for (const struct item *item = items->last[i]; item; item = item->previous) {
            print_text("{", "text", item->text);
            print_text(", ", "file", item->place.line ? item->place.file : "");
            printf(", \"line\": %u}%s", item->place.line, item->previous ? ", " : "");
        }
        putchar(']');
    }
    putchar('}');
}

/* `files` has the file that each guest came from. */
void config_print_json(const struct config *config, const char *const *files,
                       const struct items *items)
{
    const char *name;
    char value[64];

    printf("{\"options\": {");
    for (unsigned i = 0; (name = config_show_option(&config->options, i, value, sizeof(value)));
         i++)
        print_text(i ? ", " : "", name, value);
    printf("},\n \"guests\": [");
    for (unsigned i = 0; i < config->guest_count; i++) {
        printf("%s\n  ", i ? "," : "");
        print_guest(&config->guests[i]);
    }
    printf("],\n \"places\": [");
    for (unsigned i = 0; i < config->guest_count; i++) {
        printf("%s", i ? ", " : "");
        print_places(&config->guests[i], files[i]);
    }
    printf("],\n \"items\": [");
    for (unsigned i = 0; i < config->guest_count; i++) {
        printf("%s", i ? ", " : "");
        print_items(&items[i]);
    }
    printf("]}\n");
}

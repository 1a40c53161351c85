/* thimble-config: lends the launcher the checks that the hypervisor makes at boot. */
#include "kernel/config/options.h"
#include "kernel/config/plan.h"
#include "kernel/config/reader.h"
#include "kernel/config/text.h"
#include "scripts/host/config/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: thimble-config --cpus N [--option TEXT | --guest FILE | --empty-guest |\n"             \
    "           --default KEY=VALUE | --copies N | --set [NAME.]KEY=VALUE]...\n"                   \
    "       thimble-config --image|--measure KERNEL_ELF RAMDISK_BYTES MEMORY_MIB pv|pvh"

#define STATUS_REFUSED 2

struct entry {
    struct guest_draft draft;
    struct items items;
    char base_name[NAME_SIZE]; /* before numbering */
    bool named_by_file, copied;
};

static struct entry entries[MAX_GUESTS];
static unsigned entry_count;

static _Noreturn PRINTF(2, 0) void stop(int status, const char *text, va_list arguments)
{
    vfprintf(stderr, text, arguments);
    fputc('\n', stderr);
    exit(status);
}

void panic(const char *text, ...)
{
    va_list arguments;

    va_start(arguments, text);
    stop(EXIT_FAILURE, text, arguments);
}

/* Not for a user's text, from which only config_say() takes the control characters. */
static _Noreturn PRINTF(1, 2) void fail(const char *text, ...)
{
    va_list arguments;

    va_start(arguments, text);
    stop(STATUS_REFUSED, text, arguments);
}

/* Ends the program on an error, so no call of the parser here returns a failure. */
static void report(bool error, const char *message)
{
    fprintf(stderr, "%s\n", message);
    if (error)
        exit(STATUS_REFUSED);
}

static u64 read_number(const char *what, const char *text, u64 min, u64 max)
{
    char *end;
    u64 number = strtoull(text, &end, 10);

    if (*text < '0' || *text > '9' || *end || number < min || number > max)
        fail("%s cannot be \"%s\"; give a whole number from %lu to %lu", what, text, min, max);
    return number;
}

/* Mapped rather than read, since only its headers matter. */
static const u8 *map_kernel(const char *path, size_t *size)
{
    int file = open(path, O_RDONLY | O_NONBLOCK);
    struct stat status;

    if (file < 0 || fstat(file, &status))
        fail("cannot read the kernel: %s; check its path", strerror(errno));
    *size = status.st_size;
    if (*size > MAX_IMAGE_SIZE)
        fail(IMAGE_TOO_LARGE);
    const u8 *bytes = mmap(NULL, MAX(*size, 1), PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        fail("cannot read the kernel: %s; name an ordinary file", strerror(errno));
    close(file);
    return bytes;
}

/* To `measure` is to print the MiB that loading needs, where a check would refuse too few. */
static void check_image(char **arguments, bool measure)
{
    u64 ramdisk_size = read_number("the ramdisk's size", arguments[1], 0, INT64_MAX);
    struct guest_config guest = {
        .memory = read_number("memory", arguments[2], 1, UINT32_MAX) * MIB,
        .type = strcmp(arguments[3], "pvh") ? TYPE_PV : TYPE_PVH,
    };
    struct plan plan = {0};
    size_t size;
    const u8 *file = map_kernel(arguments[0], &size);
    const char *error = plan_make(&plan, &guest, file, size, ramdisk_size);

    if (error && !(measure && plan.lacks_memory))
        fail("%s", error);
    if (measure)
        printf("%lu\n", plan.layout.mapped * PAGE_SIZE / MIB);
}

static void point_at_command_line(struct reader *reader)
{
    reader->reporter.place = (struct place){.file = "command line"};
}

static struct entry *new_entry(struct reader *reader)
{
    if (entry_count == MAX_GUESTS)
        config_refuse(&reader->reporter, "there are too many guests; the limit is %d", MAX_GUESTS);
    return &entries[entry_count++];
}

static struct entry *latest_entry(const char *flag)
{
    if (!entry_count)
        fail("%s needs a guest before it", flag);
    return &entries[entry_count - 1];
}

static bool next_guest(struct reader *reader)
{
    struct guest_draft *draft = &new_entry(reader)->draft;

    config_guest_start(reader, draft);
    strcpy(draft->guest.name, "guest");
    return true;
}

static bool take_launcher_key(struct reader *reader, unsigned key)
{
    items_take(&CONTAINER_OF(reader->draft, struct entry, draft)->items, reader, key);
    return true;
}

static void rebase_path(struct reader *reader, char *path, const char *file, int folder_length)
{
    char joined[PATH_SIZE];

    if (!path[0] || path[0] == '/')
        return;
    if (snprintf(joined, sizeof(joined), "%.*s%s", folder_length, file, path) >= PATH_SIZE)
        config_refuse_at(&reader->reporter, (struct place){.file = file},
                         "the path to %s is over %d bytes; shorten it", path, PATH_SIZE - 1);
    memcpy(path, joined, PATH_SIZE);
}

/* A long name is cut between characters, with room left for a number. */
static void name_after_file(char *name, const char *file_name)
{
    const char *dot = strrchr(file_name, '.');
    size_t length = dot && dot > file_name ? (size_t)(dot - file_name) : strlen(file_name);

    length = MIN(length, NAME_SIZE - sizeof("-128"));
    while (length && is_continuation(file_name[length]))
        length--;
    snprintf(name, NAME_SIZE, "%.*s", (int)length, file_name);
}

static void add_file(struct reader *reader, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *file_name = slash ? slash + 1 : path;
    struct entry *entry = entries + entry_count;
    static u8 text[MAX_CONFIG_SIZE + 1]; /* enough to tell that there is too much */
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(text, 1, sizeof(text), file) : 0;

    if (!file || ferror(file))
        config_refuse_at(&reader->reporter, (struct place){.file = path},
                         "cannot read it: %s; check the path", strerror(errno));
    fclose(file);
    config_read(reader, path, text, size, next_guest);
    for (; entry < entries + entry_count; entry++) {
        struct guest_config *guest = &entry->draft.guest;

        rebase_path(reader, guest->kernel, path, (int)(file_name - path));
        rebase_path(reader, guest->ramdisk, path, (int)(file_name - path));
        entry->named_by_file = config_guest_gives(&entry->draft, "name");
        if (!entry->named_by_file)
            name_after_file(guest->name, file_name);
    }
}

static void add_copies(struct reader *reader, const char *text)
{
    struct entry *original = latest_entry("--copies");
    u64 count = read_number("the number of copies", text, 1, MAX_GUESTS);

    original->copied = true;
    while (--count)
        *new_entry(reader) = *original;
}

static bool may_be_numbered(const struct entry *entry)
{
    return entry->copied || !entry->named_by_file;
}

static void number_guests(struct reader *reader)
{
    for (unsigned i = 0; i < entry_count; i++)
        memcpy(entries[i].base_name, entries[i].draft.guest.name, NAME_SIZE);

    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        unsigned namesakes = 0, number = 0;

        for (const struct entry *other = entries; other < entries + entry_count; other++) {
            namesakes += may_be_numbered(other) && !strcmp(other->base_name, entry->base_name);
            if (other == entry)
                number = namesakes;
        }
        if (!may_be_numbered(entry) || (!entry->copied && namesakes == 1))
            continue;
        if (snprintf(entry->draft.guest.name, NAME_SIZE, "%s-%u", entry->base_name, number) >=
            NAME_SIZE)
            config_refuse(&reader->reporter,
                          "the name \"%s\" leaves no room for a number; shorten it",
                          entry->base_name);
    }
}

static void take_raw_value(struct reader *reader, const char *value)
{
    struct statement *statement = &reader->statement;
    const struct setting *key = config_find(config_keys, statement->key);
    bool lists_devices = config_choice_index("disk, vif, p9", statement->key) >= 0 && *value == '[';
    struct scanner in;

    if (lists_devices || (key && key->read == value_cpus)) {
        config_scan_start(&in, &reader->reporter, (const u8 *)value, strlen(value));
        config_scan_value(&in, statement);
        if (in.c >= 0)
            config_refuse(&reader->reporter, "%s cannot be \"%s\"; put , between %s",
                          statement->key, value, key ? "CPUs" : "the strings of one list");
        return;
    }
    statement->list = statement->nested = false;
    if (snprintf(statement->value, VALUE_SIZE, "%s", value) >= VALUE_SIZE)
        config_refuse(&reader->reporter, "the value of %s is too long; shorten it", statement->key);
}

/* KEY=VALUE or KEY+=VALUE, where the shell has already dealt with quotes. */
static void assign(struct reader *reader, struct entry *entry, const char *text)
{
    int length = (int)strcspn(text, "=");
    const char *value = text + length + 1;
    bool append = length && text[length - 1] == '+';

    if (!length || !text[length])
        config_refuse(&reader->reporter, "\"%s\" is not a setting; write KEY=VALUE", text);
    for (length -= append; length && text[length - 1] == ' ';)
        length--;
    snprintf(reader->statement.key, KEY_SIZE, "%.*s", length, text);
    reader->statement.kind = append ? STATEMENT_APPEND : STATEMENT_SET;
    take_raw_value(reader, value);
    reader->draft = &entry->draft;
    config_guest_set(reader);
}

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && !memcmp(name, text, length);
}

static void override(struct reader *reader, const char *text)
{
    size_t key = strcspn(text, "=");
    bool found = false;

    /* Names may hold dots; keys do not. */
    while (key && text[key - 1] != '.')
        key--;
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (!key || is_named(entry->draft.guest.name, text, key - 1) ||
            is_named(entry->base_name, text, key - 1)) {
            assign(reader, entry, text + key);
            found = true;
        }
    }
    if (!entry_count)
        config_refuse(&reader->reporter, "there is no guest for %s; name one to run", text);
    if (!found)
        config_refuse(&reader->reporter, "no guest is named \"%.*s\"; use a name such as \"%s\"",
                      (int)key - 1, text, entries[0].draft.guest.name);
}

static void gather_guests(struct reader *reader, char **arguments)
{
    while (*arguments) {
        const char *flag = *arguments++;

        point_at_command_line(reader);
        if (!strcmp(flag, "--empty-guest")) {
            next_guest(reader);
            continue;
        }
        const char *value = *arguments++;
        if (!value)
            fail("%s needs a value", flag);
        if (!strcmp(flag, "--guest"))
            add_file(reader, value);
        else if (!strcmp(flag, "--default"))
            assign(reader, latest_entry(flag), value);
        else if (!strcmp(flag, "--copies"))
            add_copies(reader, value);
        else if (strcmp(flag, "--option") && strcmp(flag, "--set"))
            fail(USAGE);
    }
}

/* Wherever they stand, --option and --set win over every file. */
static void apply_overrides(struct reader *reader, char **arguments)
{
    reader->overriding = true;
    for (; *arguments; arguments += strcmp(*arguments, "--empty-guest") ? 2 : 1) {
        if (!strcmp(arguments[0], "--option"))
            config_options_set(&reader->reporter, &reader->config->options, arguments[1]);
        else if (!strcmp(arguments[0], "--set"))
            override(reader, arguments[1]);
    }
}

int main(int argc, char **argv)
{
    if (argc == 6 && (!strcmp(argv[1], "--image") || !strcmp(argv[1], "--measure"))) {
        check_image(argv + 2, !strcmp(argv[1], "--measure"));
        return EXIT_SUCCESS;
    }
    if (argc < 3 || strcmp(argv[1], "--cpus"))
        fail(USAGE);

    static struct config config;
    struct reader reader;

    config_start(&reader, &config, read_number("the number of CPUs", argv[2], 1, MAX_CPUS), report);
    reader.take_launcher_key = take_launcher_key;
    gather_guests(&reader, argv + 3);
    point_at_command_line(&reader);
    number_guests(&reader);
    apply_overrides(&reader, argv + 3);

    const char *files[MAX_GUESTS];
    struct items items[MAX_GUESTS];
    for (unsigned i = 0; i < entry_count; i++) {
        if (config_guest_gives(&entries[i].draft, "io"))
            config_refuse_at(&reader.reporter, entries[i].draft.start,
                             "the launcher sets io by itself; give disk, vif or p9 instead");
        config_guest_finish(&reader, &entries[i].draft);
        files[i] = entries[i].draft.start.file;
        items[i] = entries[i].items;
    }
    config_print_json(&config, files, items);
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

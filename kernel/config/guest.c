#include "kernel/config/guest.h"
#include "kernel/config/reader.h"
#include "kernel/config/text.h"
#include "kernel/lib/format.h"

#define KEY(name, member, ...) SETTING(name, struct guest_draft, member, __VA_ARGS__)
#define ACTION(name, member)                                                                       \
    KEY(name, member, value_choice, .initial = "destroy", .choices = "destroy, restart, preserve", \
        .lacks = &other_actions)

static const struct lack hvm = {
    "hvm", "Thimble emulates no PC, so give type = \"pvh\" and a kernel that has a PVH entry"};
static const struct lack other_actions = {
    "rename-restart/coredump-destroy/coredump-restart/soft-reset",
    "Thimble cannot rename, dump or soft-reset a domain, so choose destroy, restart or preserve"};

const struct setting config_keys[] = {
    KEY("name", guest.name, value_text),
    KEY("type", guest.type, value_choice, .initial = "pv", .choices = "pv, pvh", .lacks = &hvm),
    KEY("builder", builder, value_choice, .choices = "generic/linux", .lacks = &hvm),
    KEY("interface", guest.interface, value_choice, .initial = "xen", .choices = "xen, kvm"),
    KEY("kernel", guest.kernel, value_text),
    KEY("ramdisk", guest.ramdisk, value_text),
    KEY("cmdline", guest.cmdline, value_text),
    KEY("root", root, value_text),
    KEY("extra", extra, value_text),
    KEY("memory", guest.memory, value_memory, .initial = "32"),
    KEY("vcpus", guest.vcpus, value_number, .initial = "1", .min = 1, .max = MAX_VCPUS),
    KEY("cpus", guest.hard, value_cpus, .initial = "all"),
    KEY("cpus_soft", guest.soft, value_cpus, .initial = "all"),
    KEY("cpu_weight", guest.weight, value_number, .initial = "256", .min = 1, .max = MAX_WEIGHT),
    KEY("cap", guest.cap, value_number, .initial = "0", .max = 100 * MAX_VCPUS),
    ACTION("on_poweroff", guest.on_poweroff),
    ACTION("on_reboot", guest.on_reboot),
    ACTION("on_crash", guest.on_crash),
    KEY("xpti", guest.xpti, value_choice, .choices = XPTI_CHOICES),
    KEY("background", guest.background, value_choice, .initial = "off", .choices = "off, on"),
    KEY("io", guest.io, value_choice, .initial = "none", .choices = "none, client, server"),
    {0},
};
_Static_assert(COUNT_OF(config_keys) <= MAX_GUEST_KEYS,
               "each key has a place in guest_draft.given");

void config_guest_start(struct reader *reader, struct guest_draft *draft)
{
    memset(draft, 0, sizeof(*draft));
    config_store_initial(config_keys, draft);
    draft->start = reader->reporter.place;
    reader->draft = draft;
}

bool config_guest_set(struct reader *reader)
{
    const struct statement *statement = &reader->statement;
    const struct setting *key = config_find(config_keys, statement->key);

    if (!key)
        return config_take_other_key(reader);
    if (statement->list && key->read != value_cpus)
        return config_refuse(&reader->reporter, "%s takes one value, not a list", key->name);
    if (statement->nested)
        return config_refuse(&reader->reporter, NESTED_LIST, key->name);
    if (statement->kind == STATEMENT_APPEND && key->read != value_text)
        return config_refuse(&reader->reporter, "+= only adds to text; set %s with =", key->name);

    struct place *given = &reader->draft->given[key - config_keys];
    /* Within a file, += adds to what the file has given, and not to a default. */
    bool appends = statement->kind == STATEMENT_APPEND && (given->file || reader->overriding);

    if (given->file && statement->kind == STATEMENT_SET && !reader->overriding)
        config_warn(&reader->reporter, "%s is given twice; the last wins", key->name);
    *given = reader->reporter.place;
    reader->draft->listed[key - config_keys] = statement->list ? statement->items : 0;
    if (statement->list)
        return config_store_list(&reader->reporter, key, reader->draft, statement->value,
                                 statement->items);
    if (appends)
        return config_append(&reader->reporter, key, reader->draft, statement->value);
    return config_store(&reader->reporter, key, reader->draft, statement->value);
}

static size_t key_index(const char *key)
{
    return config_find(config_keys, key) - config_keys;
}

bool config_guest_gives(const struct guest_draft *draft, const char *key)
{
    return draft->given[key_index(key)].file;
}

/* Makes messages point to where `key` was given, or else to the guest. Tells whether it was. */
static bool point_at(struct reader *reader, const char *key)
{
    struct place given = reader->draft->given[key_index(key)];

    reader->reporter.place = given.file ? given : reader->draft->start;
    return given.file;
}

static bool has_control_character(const char *text)
{
    for (const u8 *c = (const u8 *)text; *c; c++)
        if (is_ascii_control(*c) || (c[0] == UTF8_C1_LEAD && c[1] < UTF8_C1_LIMIT))
            return true;
    return false;
}

/* On the serial line "NAME| " marks a guest's output, and "(thimble) " the hypervisor's. */
static bool check_name(struct reader *reader, const char *name)
{
    point_at(reader, "name");
    if (!name[0] || name[0] == '(' || name[strcspn(name, "|\\")] || has_control_character(name))
        return config_refuse(&reader->reporter,
                             "name cannot be \"%s\"; give one that is not empty, does not "
                             "start with ( and has no |, \\ or control character",
                             name);
    for (unsigned i = 0; i < reader->config->guest_count; i++)
        if (!strcmp(reader->config->guests[i].name, name))
            return config_refuse(&reader->reporter, "two guests are named \"%s\"; rename one",
                                 name);
    return true;
}

static bool check_path(struct reader *reader, const char *key, const char *path, unsigned *line)
{
    *line = point_at(reader, key) ? reader->reporter.place.line : 0;
    return !has_control_character(path) ||
           config_refuse(&reader->reporter, "%s has a control character; write / between folders",
                         key);
}

static bool check_keys(struct reader *reader, struct guest_config *guest)
{
    if (point_at(reader, "builder") && guest->type != TYPE_PV)
        config_warn(&reader->reporter, "builder asks for a PV guest, but type wins");
    point_at(reader, "interface");
    if (guest->interface == INTERFACE_KVM && guest->type != TYPE_PVH)
        return config_refuse(&reader->reporter,
                             "only a PVH guest can use KVM's interface; add type = \"pvh\"");
    point_at(reader, "kernel");
    if (!guest->kernel[0])
        return config_refuse(&reader->reporter, "this guest has no kernel; add kernel = \"FILE\"");
    if (!check_path(reader, "kernel", guest->kernel, &guest->kernel_line) ||
        !check_path(reader, "ramdisk", guest->ramdisk, &guest->ramdisk_line))
        return false;
    point_at(reader, "cap");
    return guest->cap <= 100 * guest->vcpus ||
           config_refuse(&reader->reporter, "cap cannot be %u with vcpus = %u; give 0 (none) to %u",
                         guest->cap, guest->vcpus, 100 * guest->vcpus);
}

static bool check_io(struct reader *reader, const struct guest_config *guest)
{
    const struct config *config = reader->config;
    bool is_plain = guest->type == TYPE_PV && guest->vcpus == 1 &&
                    guest->on_poweroff == END_DESTROY && guest->on_reboot == END_DESTROY &&
                    guest->on_crash == END_DESTROY;

    point_at(reader, "io");
    if (config->guest_count && config->guests[config->guest_count - 1].io == IO_SERVER)
        return config_refuse(&reader->reporter, "the I/O domain must be the last guest; move it");
    if (guest->io == IO_CLIENT && guest->interface != INTERFACE_XEN)
        return config_refuse(&reader->reporter, "devices need interface = \"xen\"");
    return guest->io != IO_SERVER || is_plain ||
           config_refuse(&reader->reporter,
                         "the I/O domain must be a PV guest with one vCPU that is never "
                         "restarted or preserved");
}

static bool fold_cmdline(struct reader *reader, struct guest_draft *draft)
{
    const char *root = draft->root, *extra = draft->extra;
    const char *prefix = root[0] ? "root=" : "", *gap = root[0] && extra[0] ? " " : "";
    size_t length = strlen(prefix) + strlen(root) + strlen(gap) + strlen(extra);

    if (point_at(reader, "cmdline"))
        return !length ||
               config_warn(&reader->reporter, "cmdline is given, so root and extra are ignored");
    point_at(reader, extra[0] ? "extra" : "root");
    if (length >= CMDLINE_SIZE)
        return config_refuse(&reader->reporter, "root and extra make %zu bytes; shorten them to %d",
                             length, CMDLINE_SIZE - 1);
    format(draft->guest.cmdline, CMDLINE_SIZE, "%s%s%s%s", prefix, root, gap, extra);
    return true;
}

static void point_at_affinity(struct reader *reader, const char *key)
{
    unsigned vcpus = reader->draft->guest.vcpus, listed = reader->draft->listed[key_index(key)];

    point_at(reader, key);
    if (listed > vcpus)
        config_warn(&reader->reporter,
                    "%s has %u items, one for each vCPU, but vcpus = %u; the rest are ignored", key,
                    listed, vcpus);
}

static void drop_absent_cpus(struct guest_config *guest, unsigned cpu_count)
{
    cpuset_t present = cpuset_below(cpu_count);

    for (unsigned vcpu = 0; vcpu < MAX_VCPUS; vcpu++) {
        guest->hard[vcpu] = cpuset_and(guest->hard[vcpu], present);
        guest->soft[vcpu] = cpuset_and(guest->soft[vcpu], present);
    }
}

static bool settle_affinity(struct reader *reader, struct guest_config *guest)
{
    bool warned = false;

    drop_absent_cpus(guest, reader->cpu_count);
    point_at_affinity(reader, "cpus");
    for (unsigned vcpu = 0; vcpu < guest->vcpus; vcpu++)
        if (cpuset_empty(guest->hard[vcpu]))
            return config_refuse(&reader->reporter,
                                 "cpus leaves vCPU %u with no CPU that exists; choose from 0 to %u",
                                 vcpu, reader->cpu_count - 1);
    point_at_affinity(reader, "cpus_soft");
    for (unsigned vcpu = 0; vcpu < guest->vcpus; vcpu++) {
        if (!warned && !cpuset_meets(guest->soft[vcpu], guest->hard[vcpu]))
            warned = config_warn(&reader->reporter,
                                 "cpus_soft has no effect on vCPU %u: it names no CPU that the "
                                 "vCPU may run on",
                                 vcpu);
        if (cpuset_empty(guest->soft[vcpu]))
            guest->soft[vcpu] = cpuset_below(reader->cpu_count);
    }
    return true;
}

bool config_guest_finish(struct reader *reader, struct guest_draft *draft)
{
    struct config *config = reader->config;

    reader->draft = draft;
    reader->reporter.place = draft->start;
    if (config->guest_count == MAX_GUESTS)
        return config_refuse(&reader->reporter, "there are too many guests; the limit is %d",
                             MAX_GUESTS);
    if (!point_at(reader, "xpti"))
        draft->guest.xpti = config->options.mm.xpti;
    if (!check_name(reader, draft->guest.name) || !check_keys(reader, &draft->guest) ||
        !check_io(reader, &draft->guest) || !fold_cmdline(reader, draft) ||
        !settle_affinity(reader, &draft->guest))
        return false;
    config->guests[config->guest_count++] = draft->guest;
    return true;
}

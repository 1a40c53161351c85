/* A guest's keys, with the meanings they have in xl.cfg, and the rules between them. */
#include "boot/config_reader.h"
#include "kernel/format.h"

#define KEY(name, member, ...) SETTING(name, struct guest_draft, member, __VA_ARGS__)

static const struct setting keys[] = {
    KEY("name", guest.name, VALUE_TEXT),
    KEY("type", guest.type, VALUE_CHOICE, .initial = "pv", .choices = "pv, pvh"),
    KEY("interface", guest.interface, VALUE_CHOICE, .initial = "xen", .choices = "xen, kvm"),
    KEY("kernel", guest.kernel, VALUE_TEXT),
    KEY("ramdisk", guest.ramdisk, VALUE_TEXT),
    KEY("cmdline", guest.cmdline, VALUE_TEXT),
    KEY("root", root, VALUE_TEXT),
    KEY("extra", extra, VALUE_TEXT),
    KEY("memory", guest.memory, VALUE_MEMORY, .initial = "32"),
    KEY("vcpus", guest.vcpus, VALUE_NUMBER, .initial = "1", .min = 1, .max = MAX_VCPUS),
    KEY("cpus", hard, VALUE_CPUS, .initial = "all"),
    KEY("cpus_soft", soft, VALUE_CPUS, .initial = "all"),
    KEY("cpu_weight", guest.weight, VALUE_NUMBER, .initial = "256", .min = 1, .max = 65535),
    KEY("cap", guest.cap, VALUE_NUMBER, .initial = "0", .max = 100 * MAX_VCPUS),
    KEY("on_crash", guest.on_crash, VALUE_CHOICE, .initial = "destroy",
        .choices = "destroy, restart"),
    KEY("on_reboot", guest.on_reboot, VALUE_CHOICE, .initial = "destroy",
        .choices = "destroy, restart"),
    KEY("xpti", guest.xpti, VALUE_CHOICE, .choices = XPTI_CHOICES),
};
_Static_assert(COUNT_OF(keys) <= MAX_GUEST_KEYS, "each key has a place in guest_draft.given");

/* Keys of xl.cfg for what Thimble lacks. Any other unknown key is taken for a misspelling. */
static const char ignored_keys[] =
    "acpi/apic/bios/boot/bootloader/bootloader_args/bootloader_restrict/builder/channel/cpuid/"
    "device_model_args/device_model_override/device_model_version/dhcp/disk/driver_domain/"
    "e820_host/firmware/gateway/hap/hostname/hpet/iomem/ioports/ip/irqs/keymap/localtime/"
    "max_event_channels/max_grant_frames/max_maptrack_frames/maxmem/maxvcpus/msr_relaxed/"
    "nestedhvm/netmask/nomigrate/nx/on_poweroff/on_soft_reset/on_watchdog/p9/pae/passthrough/pci/"
    "pci_permissive/pool/pvshim/rtc_timeoffset/sdl/seclabel/serial/shadow_memory/soundhw/spice/"
    "stdvga/timer_mode/tsc_mode/usb/usbctrl/usbdev/usbdevice/uuid/vfb/vga/videoram/vif/viridian/"
    "vnc/vncconsole/vncdisplay/vnclisten/vncpasswd/vncunused/vnuma/vtpm/xen_platform_pci";

const struct setting *config_guest_key(const char *name)
{
    return config_find(keys, COUNT_OF(keys), name);
}

void config_guest_start(struct reader *reader, struct guest_draft *draft)
{
    memset(draft, 0, sizeof(*draft));
    config_store_initial(reader, keys, COUNT_OF(keys), draft);
    draft->start = reader->place;
    reader->draft = draft;
}

static bool take_unknown_key(struct reader *reader, const char *name)
{
    if (config_choice_index(ignored_keys, name) >= 0) {
        config_warn(reader, "%s has no meaning in Thimble and is ignored", name);
        return true;
    }
    if (config_option(name))
        return config_refuse(reader, "%s is not a guest key; give it as a hypervisor option", name);
    return config_refuse(reader, "unknown key \"%s\"; the nearest is %s", name,
                         config_nearest(keys, COUNT_OF(keys), name));
}

bool config_guest_set(struct reader *reader)
{
    const struct statement *statement = &reader->statement;
    const struct setting *key = config_guest_key(statement->key);

    if (!key)
        return take_unknown_key(reader, statement->key);
    if (statement->list && key->kind != VALUE_CPUS)
        return config_refuse(reader, "%s takes one value, not a list", key->name);
    if (statement->kind == STATEMENT_APPEND && key->kind != VALUE_TEXT)
        return config_refuse(reader, "+= only adds to text; set %s with =", key->name);

    struct place *given = &reader->draft->given[key - keys];
    if (given->file && statement->kind == STATEMENT_SET && !reader->overriding)
        config_warn(reader, "%s is given twice; the last wins", key->name);
    *given = reader->place;
    return config_store(reader, key, reader->draft, statement->value);
}

/* Its file is NULL if the key was not given. */
const struct place *config_guest_given(const struct guest_draft *draft, const char *key)
{
    return &draft->given[config_guest_key(key) - keys];
}

/* Makes messages point to where `key` was given, or else to the guest. Tells whether it was. */
static bool point_at(struct reader *reader, const char *key)
{
    struct place given = *config_guest_given(reader->draft, key);

    reader->place = given.file ? given : reader->draft->start;
    return given.file;
}

/* C0, DEL, and C1 as UTF-8 spells it. */
static bool has_control_character(const char *text)
{
    for (const u8 *c = (const u8 *)text; *c; c++)
        if (*c < ' ' || *c == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0))
            return true;
    return false;
}

/* On the serial line "NAME| " marks a guest's output, and "(thimble) " the hypervisor's. */
static bool check_name(struct reader *reader, const char *name)
{
    bool usable = name[0] && name[0] != '(' && !has_control_character(name);

    for (const char *c = name; *c; c++)
        usable = usable && *c != '|' && *c != '\\';
    point_at(reader, "name");
    if (!usable)
        return config_refuse(reader,
                             "name cannot be \"%s\"; give one that is not empty, does not "
                             "start with ( and has no |, \\ or control character",
                             name);
    for (unsigned i = 0; i < reader->config->guest_count; i++)
        if (!strcmp(reader->config->guests[i].name, name))
            return config_refuse(reader, "two guests are named \"%s\"; rename one", name);
    return true;
}

static bool check_path(struct reader *reader, const char *key, const char *path, unsigned *line)
{
    *line = point_at(reader, key) ? reader->place.line : 0;
    return !has_control_character(path) ||
           config_refuse(reader, "%s has a control character; write / between folders", key);
}

static bool check_images(struct reader *reader, struct guest_draft *draft)
{
    point_at(reader, "interface");
    if (draft->guest.interface == INTERFACE_KVM && draft->guest.type != TYPE_PVH)
        return config_refuse(reader,
                             "only a PVH guest can use KVM's interface; add type = \"pvh\"");
    point_at(reader, "kernel");
    if (!draft->guest.kernel[0])
        return config_refuse(reader, "this guest has no kernel; add kernel = \"FILE\"");
    return check_path(reader, "kernel", draft->guest.kernel, &draft->guest.kernel_line) &&
           check_path(reader, "ramdisk", draft->guest.ramdisk, &draft->guest.ramdisk_line);
}

static bool check_cap(struct reader *reader, const struct guest_config *guest)
{
    point_at(reader, "cap");
    return guest->cap <= 100 * guest->vcpus ||
           config_refuse(reader, "cap cannot be %u with vcpus = %u; give 0 (none) to %u",
                         guest->cap, guest->vcpus, 100 * guest->vcpus);
}

static bool fold_cmdline(struct reader *reader, struct guest_draft *draft)
{
    const char *root = draft->root, *extra = draft->extra;
    const char *prefix = root[0] ? "root=" : "", *gap = root[0] && extra[0] ? " " : "";
    size_t length = strlen(prefix) + strlen(root) + strlen(gap) + strlen(extra);

    if (point_at(reader, "cmdline")) {
        if (length)
            config_warn(reader, "cmdline is given, so root and extra are ignored");
        return true;
    }
    point_at(reader, extra[0] ? "extra" : "root");
    if (length >= CMDLINE_SIZE)
        return config_refuse(reader, "root and extra make %zu bytes; shorten them to %d", length,
                             CMDLINE_SIZE - 1);
    format(draft->guest.cmdline, CMDLINE_SIZE, "%s%s%s%s", prefix, root, gap, extra);
    return true;
}

static void point_at_affinity(struct reader *reader, const char *key, unsigned listed)
{
    unsigned vcpus = reader->draft->guest.vcpus;

    point_at(reader, key);
    if (listed > vcpus)
        config_warn(reader,
                    "%s has %u items, one for each vCPU, but vcpus = %u; "
                    "the rest are ignored",
                    key, listed, vcpus);
}

static bool settle_affinity(struct reader *reader, struct guest_draft *draft)
{
    struct guest_config *guest = &draft->guest;
    bool warned = false;

    point_at_affinity(reader, "cpus", draft->hard.listed);
    for (unsigned vcpu = 0; vcpu < guest->vcpus; vcpu++) {
        guest->hard[vcpu] = draft->hard.sets[vcpu];
        if (cpuset_empty(guest->hard[vcpu]))
            return config_refuse(reader,
                                 "cpus leaves vCPU %u with no CPU that exists; "
                                 "choose from 0 to %u",
                                 vcpu, reader->cpu_count - 1);
    }
    point_at_affinity(reader, "cpus_soft", draft->soft.listed);
    for (unsigned vcpu = 0; vcpu < guest->vcpus; vcpu++) {
        cpuset_t soft = draft->soft.sets[vcpu];
        if (!warned && cpuset_empty(cpuset_and(soft, guest->hard[vcpu]))) {
            config_warn(reader,
                        "cpus_soft has no effect on vCPU %u: it names no CPU that the "
                        "vCPU may run on",
                        vcpu);
            warned = true;
        }
        guest->soft[vcpu] = cpuset_empty(soft) ? cpuset_below(reader->cpu_count) : soft;
    }
    return true;
}

/* Adds the guest to the configuration, whose options must be final. */
bool config_guest_finish(struct reader *reader, struct guest_draft *draft)
{
    struct config *config = reader->config;

    reader->draft = draft;
    reader->place = draft->start;
    if (config->guest_count == MAX_GUESTS)
        return config_refuse(reader, "there are too many guests; the limit is %d", MAX_GUESTS);
    if (!point_at(reader, "xpti"))
        draft->guest.xpti = config->options.xpti;
    if (!check_name(reader, draft->guest.name) || !check_images(reader, draft) ||
        !check_cap(reader, &draft->guest) || !fold_cmdline(reader, draft) ||
        !settle_affinity(reader, draft))
        return false;
    config->guests[config->guest_count++] = draft->guest;
    return true;
}

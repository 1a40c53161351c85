#include "kernel/config/options.h"
#include "kernel/config/reader.h"
#include "scripts/host/config/show.h"
#include "test/host/support.h"

#include <stdio.h>
#include <stdlib.h>

#define CPUS  6
#define GUEST "kernel = 'k'\n"

static struct config config;
static const struct guest_config *const guest = &config.guests[0];
static char last_message[16 * KIB];
static unsigned errors, warnings;

static void report(bool error, const char *message)
{
    errors += error;
    warnings += !error;
    ck_assert_ptr_null(strpbrk(message, "\r\n"));
    snprintf(last_message, sizeof(last_message), "%s", message);
}

/* From a copy of the exact size, so that ASan sees any read past the end. */
static bool parse_bytes(const void *bytes, size_t size)
{
    u8 *copy = memcpy(malloc(size), bytes, size);
    struct reader reader;

    errors = warnings = 0;
    config_start(&reader, &config, CPUS, report);
    bool parsed = config_parse(&reader, "a.cfg", copy, size);
    free(copy);
    ck_assert_uint_eq(errors, !parsed);
    return parsed;
}

static void assert_parses(const char *text, unsigned expected_warnings)
{
    ck_assert_msg(parse_bytes(text, strlen(text)), "%s", last_message);
    ck_assert_uint_eq(warnings, expected_warnings);
}

static void assert_refused(const char *text, const char *message)
{
    ck_assert_msg(!parse_bytes(text, strlen(text)), "accepted: %s", text);
    assert_contains(last_message, message);
}

static void assert_option(const char *name, const char *expected)
{
    char value[64];

    for (unsigned i = 0;; i++) {
        const char *shown = config_show_option(&config.options, i, value, sizeof(value));
        ck_assert_ptr_nonnull(shown);
        if (!strcmp(shown, name))
            break;
    }
    ck_assert_str_eq(value, expected);
}

START_TEST(defaults)
{
    assert_parses(GUEST, 0);
    ck_assert_uint_eq(config.guest_count, 1);
    ck_assert_str_eq(guest->name, "guest-1");
    ck_assert(guest->memory == 32 * MIB && guest->vcpus == 1);
    ck_assert(guest->weight == 256 && guest->cap == 0);
    ck_assert(guest->hard[0].words[0] == 0x3f && guest->soft[0].words[0] == 0x3f);
    ck_assert(guest->on_crash == END_DESTROY && guest->on_reboot == END_DESTROY);
    ck_assert(guest->xpti == XPTI_ON && !guest->ramdisk[0] && !guest->cmdline[0]);

    const struct options *options = &config.options;
    ck_assert(options->mm.xpti == XPTI_ON && options->mm.pcid == PCID_XPTI);
    ck_assert(options->mm.invpcid && options->x2apic && options->duration == 0);
    ck_assert(options->mm.global_pages == TRI_AUTO && options->mm.tlb_flush.rule == FLUSH_AUTO);
}
END_TEST

START_TEST(whole_file)
{
    assert_parses("version = 1\n"
                  "options = 'xpti=classic pcid=off no-x2apic'\n"
                  "options += 'tlb-flush=ceiling:33 duration=0.25 xpti-skip-copy=off'\n"
                  "[guest]\n"
                  "name = 'é 1'; kernel = 'my dir/k'; ramdisk = 'r'; vcpus = 2; cap = 200\n"
                  "cpu-weight = 512; on_crash = 'restart'; type = 'pv'\n"
                  "[guest]\n" GUEST "xpti = false\n",
                  0);
    ck_assert(config.options.mm.pcid == PCID_OFF && !config.options.x2apic);
    ck_assert(config.options.mm.xpti_skip_copy == TRI_OFF);
    ck_assert_int_eq(config.options.duration, SECOND / 4);
    ck_assert_int_eq(config.options.mm.tlb_flush.rule, FLUSH_CEILING);
    ck_assert_uint_eq(config.options.mm.tlb_flush.parameter, 33);

    ck_assert_uint_eq(config.guest_count, 2);
    ck_assert_str_eq(guest->name, "é 1");
    ck_assert_str_eq(guest->kernel, "my dir/k");
    ck_assert_str_eq(guest->ramdisk, "r");
    ck_assert(guest->cap == 200 && guest->weight == 512 && guest->on_crash == END_RESTART);
    ck_assert(guest[0].xpti == XPTI_CLASSIC && guest[1].xpti == XPTI_OFF);
    ck_assert(guest[1].vcpus == 1 && guest[1].weight == 256 && !guest[1].ramdisk[0]);
}
END_TEST

static const char *const two_gib[] = {
    GUEST "memory = 2048",
    GUEST "memory = \"2048\"",
    GUEST "memory='2048M';",
    GUEST "memory = \"2G\" # a comment, with a ' and caf\xe9\n",
    GUEST "MEMORY\t=\t2GiB",
    GUEST "Memory = 2 gb ; vcpus=1;",
    GUEST "memory = '2048'\n\n\nVCPUS=1;\n",
    GUEST "memory = 2.0G",
    GUEST "memory = 0x800",
    GUEST "memory = '0X800'",
    GUEST "memory = 02048", /* which is no octal number */
    GUEST "memory = 02G",
    GUEST "memory = 2097152k",
    GUEST "memory\xc2\xa0=\xc2\xa0"
          "2048\xc2\xa0",
    "\xef\xbb\xbfkernel = 'k'\r\n\r\nmemory = 2048\r\n",
    "kernel = 'k' # one\rmemory = 2048\r",
};

START_TEST(spellings)
{
    assert_parses(two_gib[_i], 0);
    ck_assert_uint_eq(guest->memory, 2 * GIB);
}
END_TEST

static bool parse_utf16(const u16 *text, bool big_endian, size_t bytes_cut)
{
    u8 bytes[256];
    size_t size = 0;

    for (; *text; text++, size += 2) {
        bytes[size + big_endian] = *text & 0xff;
        bytes[size + !big_endian] = *text >> 8;
    }
    return parse_bytes(bytes, size - bytes_cut);
}

/* This test and the next run in both byte orders. */
START_TEST(utf16)
{
    static const u16 text[] = u"\ufeffkernel = 'é€😀'\r\nvcpus = 2\r\n";

    ck_assert_msg(parse_utf16(text, _i, 0), "%s", last_message);
    ck_assert_str_eq(guest->kernel, "é€😀");
    ck_assert_uint_eq(guest->vcpus, 2);
    ck_assert(!parse_utf16(text, _i, 1));
}
END_TEST

START_TEST(utf16_without_a_mark)
{
    static const u16 *const texts[] = {u"kernel = 'k'\r\n", u"# a comment\r\nkernel = 'k'", u"\n"};

    for (unsigned i = 0; i < COUNT_OF(texts); i++) {
        ck_assert(!parse_utf16(texts[i], _i, 0));
        ck_assert_str_eq(last_message, "a.cfg:1: this looks like UTF-16 without a byte order mark; "
                                       "save the file as UTF-8");
    }
}
END_TEST

static void assert_ignored(const char *scheduler, const char *expected)
{
    char text[256], ignored[256] = "";
    const char *name;

    snprintf(
        text, sizeof(text),
        "options = 'sched=%s sched_ratelimit_us=0 no-prompt-kick credit2_runqueue=core "
        "credit2_balance_over=-3 sched_credit_tslice_ms=5 vcpu_migration_delay=1 ple_gap=1'\n" GUEST,
        scheduler);
    assert_parses(text, 0);
    for (unsigned i = 0; (name = config_ignored_option(&config.options, i)); i++)
        snprintf(ignored + strlen(ignored), sizeof(ignored) - strlen(ignored), "%s ", name);
    ck_assert_str_eq(ignored, expected);
}

START_TEST(options_of_another_scheduler)
{
    assert_ignored("credit", "credit2_runqueue ");
    assert_ignored("credit2", "sched_credit_tslice_ms vcpu_migration_delay ");
    for (const struct setting *option = config_options; option->name; option++)
        if (strstr(option->name, "credit2"))
            ck_assert_pstr_eq(option->scheduler, "credit2");
}
END_TEST

START_TEST(command_lines)
{
    assert_parses(GUEST "extra = 'a'\nroot = '/dev/x ro'\nextra += \" quiet\"", 0);
    ck_assert_str_eq(guest->cmdline, "root=/dev/x ro a quiet");
    assert_parses(GUEST "extra = \"\\\\ \\\" \\' ' \\n\\t # ; “x”\"", 0);
    ck_assert_str_eq(guest->cmdline, "\\ \" ' ' \n\t # ; “x”");
    assert_parses(GUEST "cmdline = 'c'\nextra = 'e'", 1);
    assert_contains(last_message, "a.cfg:2: warning: cmdline");
    ck_assert_str_eq(guest->cmdline, "c");
}
END_TEST

static const struct {
    const char *text;
    u64 first, second, third;
} affinities[] = {
    {"'all,^1'", 0x3d, 0x3d, 0x3d},
    {"\"0-3, 5\"", 0x2f, 0x2f, 0x2f},
    {"2", 4, 4, 4},
    {"4-999999,^5", 0x10, 0x10, 0x10},
    {"[\"0\", # first\n  '1-2',\n]", 1, 6, 0x3f},
    {"[3,4,5]", 8, 0x10, 0x20},
    {"[]", 0x3f, 0x3f, 0x3f},
};

START_TEST(affinity)
{
    char text[256];

    snprintf(text, sizeof(text), GUEST "cpus = %s\nvcpus = 3", affinities[_i].text);
    assert_parses(text, 0);
    ck_assert_uint_eq(guest->hard[0].words[0], affinities[_i].first);
    ck_assert_uint_eq(guest->hard[1].words[0], affinities[_i].second);
    ck_assert_uint_eq(guest->hard[2].words[0], affinities[_i].third);
}
END_TEST

START_TEST(warned)
{
    assert_parses(GUEST "vcpus = 2\nvcpus = 3", 1);
    assert_contains(last_message, "a.cfg:3: warning: vcpus is given twice");
    ck_assert_uint_eq(guest->vcpus, 3);

    assert_parses(GUEST "disk = ['a,b',\n'c']\nvif = []\nvnuma = [['a'], ['b']]\nmaxmem = 9", 4);
    assert_contains(last_message, "a.cfg:6: warning: maxmem");

    assert_parses(GUEST "bootloader = 'pygrub'", 1);

    assert_parses(GUEST "vcpus = 2\ncpus = 0\ncpus_soft = 1", 1);
    assert_contains(last_message, "no effect");
    assert_parses(GUEST "cpus_soft = 9", 1);
    ck_assert_uint_eq(guest->soft[0].words[0], 0x3f);
    assert_parses(GUEST "cpus = [0, 1]", 1);

    assert_parses("options = 'xpti=off'\noptions = 'pcid=off'\n" GUEST, 1);
    ck_assert(config.options.mm.xpti == XPTI_ON && config.options.mm.pcid == PCID_OFF);
}
END_TEST

START_TEST(numbers_as_xl_writes_them)
{
    assert_parses(GUEST "memory = 0x1b; vcpus = 007; cpu_weight = '0xffff'; cap = 00", 0);
    ck_assert(guest->memory == 27 * MIB && guest->vcpus == 7);
    ck_assert(guest->weight == 65535 && guest->cap == 0);

    /* In a list of CPUs, xl too reads only decimal: CPU 8 stays. */
    cpuset_t set;
    ck_assert(config_parse_cpus(&set, "8-10,^010", 16));
    ck_assert_uint_eq(set.words[0], 0x300);
}
END_TEST

START_TEST(escapes_as_xl_writes_them)
{
    assert_parses(GUEST "extra = '\\a\\b\\f\\n\\r\\t\\v\\x41'", 0);
    ck_assert_str_eq(guest->cmdline, "\a\b\f\n\r\t\vA");
}
END_TEST

START_TEST(appending_to_nothing_leaves_out_the_default)
{
    assert_parses(GUEST "name += 'a'; name += 'b'", 0);
    ck_assert_str_eq(guest->name, "ab");
}
END_TEST

START_TEST(actions)
{
    assert_parses(GUEST "on_poweroff = 'restart'; on_crash = 'preserve'", 0);
    ck_assert(guest->on_poweroff == END_RESTART && guest->on_reboot == END_DESTROY &&
              guest->on_crash == END_PRESERVE);
    assert_parses(GUEST "on_reboot = 'preserve'", 0);
    ck_assert(guest->on_poweroff == END_DESTROY && guest->on_reboot == END_PRESERVE);
}
END_TEST

START_TEST(builders)
{
    assert_parses(GUEST "builder = 'generic'", 0);
    ck_assert_int_eq(guest->type, TYPE_PV);
    assert_parses(GUEST "type = 'pvh'\nbuilder = 'linux'", 1);
    assert_contains(last_message, "a.cfg:3: warning: builder asks for a PV guest, but type wins");
    ck_assert_int_eq(guest->type, TYPE_PVH);
}
END_TEST

/* Some from each part of xl.cfg(5), the longest, and the ends of our lists. */
static const char *const keys_without_meaning[] = {
    "acpi",
    "vpmu",
    "firmware_override",
    "xenstore_quota",
    "pvcalls",
    "dm_restrict",
    "bootloader_user",
    "altp2m",
    "mmio_hole",
    "spiceport",
    "device_model_stubdomain_seclabel",
    "gic_version",
    "mca_caps",
    "on_watchdog",
    "bootargs",
    "loader",
    "on_start",
    "vncconsole",
};

START_TEST(ignored_keys)
{
    char text[256];

    snprintf(text, sizeof(text), GUEST "%s = [010, ['a']]", keys_without_meaning[_i]);
    assert_parses(text, 1);
    assert_contains(last_message, "has no meaning in Thimble");
}
END_TEST

START_TEST(xpti_for_dom0_changes_nothing)
{
    assert_parses("options = 'xpti=dom0=false'\n" GUEST, 1);
    assert_contains(last_message, "has no dom0");
    ck_assert_int_eq(guest->xpti, XPTI_ON);
    assert_parses("options = 'xpti=no-domu,dom0'\n" GUEST, 1);
    ck_assert_int_eq(guest->xpti, XPTI_OFF);
}
END_TEST

static const char *const option_forms[][3] = {
    {"invpcid=off", "invpcid", "off"},
    {"stats=on", "stats", "on"},
    {"stats=true", "stats", "on"},
    {"stats", "stats", "on"},
    {"xpti=false", "xpti", "off"},
    {"no-xpti", "xpti", "off"},
    {"xpti=0 xpti", "xpti", "on"},
    {"XPTI = Naive", "xpti", "naive"},
    {"pcid=true", "pcid", "all"},
    {"pcid", "pcid", "all"},
    {"pcid=no", "pcid", "off"},
    {"xpti=default", "xpti", "default"},
    {"xpti=no-domu", "xpti", "off"},
    {"xpti=domu=false", "xpti", "off"},
    {"xpti=no,domu", "xpti", "on"},
    {"pcid=no-xpti", "pcid", "no-xpti"},
    {"pcid=xpti=false", "pcid", "no-xpti"},
    {"no-pcid pcid=xpti=1", "pcid", "xpti"},
    {"no-iommu iommu=force", "iommu", "on"},
    {"no-iommu iommu=required", "iommu", "on"},
    {"spec-ctrl=no", "spec-ctrl", "off"},
    {"smt=disable", "smt", "off"},
    {"ple_window=0x1F00", "ple_window", "7936"},
    {"credit2_balance_over=-0xa", "credit2_balance_over", "-10"},
    {"invpcid=0", "invpcid", "off"},
    {"global_pages=yes", "global-pages", "on"},
    {"xpti-single-flush=1", "xpti-single-flush", "on"},
    {"tlb-flush=range", "tlb-flush", "range"},
    {"tlb-flush=shift:6", "tlb-flush", "shift:6"},
    {"duration=100", "duration", "100"},
    {"duration=.050s", "duration", "0.05"},
};

START_TEST(option_spellings)
{
    char text[256];

    snprintf(text, sizeof(text), "options = '%s'\n" GUEST, option_forms[_i][0]);
    assert_parses(text, 0);
    assert_option(option_forms[_i][1], option_forms[_i][2]);
}
END_TEST

static const char *const refusals[][2] = {
    {"", "a.cfg: there is no guest"},
    {"version = 2\n{ new syntax", "a.cfg:1: the file has version 2"},
    {"bootloader = 'pygrub'", "has no kernel"},
    {GUEST "\r\nmemroy = 1", "a.cfg:3: unknown key \"memroy\"; the nearest is memory"},
    {GUEST "pcid = 'off'", "hypervisor option"},
    {GUEST "options = 'pcid'", "before the first guest"},
    {GUEST "[guest]", "guest keys come before"},
    {"[guests]", "write [guest]"},
    {"options = 'tlb-flsh=full'", "the nearest is tlb-flush"},
    {"options = 'memory=64'", "set it for a guest"},
    {"options = 'xpti=maybe'", "on, off, classic, naive"},
    {"options = 'tlb-flush=ceiling'", "ceiling:N"},
    {"options = 'tlb-flush=ceiling:N'", "ceiling:N"},
    {"options = 'tlb-flush=full:3'", "ceiling:N"},
    {"options = 'tlb-flush=shift:64'", "0 to 31"},
    {"options = 'duration=-1'", "give seconds"},
    {"options = 'duration=1,5'", "give seconds"},
    {"options = 'duration=99999999999999999999'", "give seconds"},
    {GUEST "name = “a”", "a.cfg:2:8: a curly quote"},
    {"\xef\xbb\xbfname = \"a\nb\"", "a.cfg:1:8: this string is not closed"},
    {GUEST "cpus = ['0',\nvcpus = 2", "a.cfg:2:8: this list is not closed"},
    {GUEST "cpus = ['0' '1']", "a.cfg:2:8: this list is not closed"},
    {GUEST "name = a vcpus = 2", "in quotes"},
    {GUEST "name = 'a' 'b'", "a.cfg:2:12: expected the end"},
    {GUEST "memory: 512", "expected ="},
    {GUEST "memory =\n512", "a value is missing"},
    {GUEST "name = 'caf\xe9'", "save the file as UTF-8"},
    {"kernel = 'EFI\\linux'", "unknown escape"},
    {"kernel = 'EFI\\boot'", "write / between folders"},
    {"kernel = 'EFI\\new'", "control character"},
    {GUEST "interface = 'kvm'", "a.cfg:2: only a PVH guest can use KVM's interface"},
    {GUEST "memory = 0", "whole MiB"},
    {GUEST "memory = 1.024", "whole MiB"},
    {GUEST "memory = 1,024", "whole MiB"},
    {GUEST "memory = 999999999T", "whole MiB"},
    {GUEST "memory = [1]", "not a list"},
    {GUEST "memory += 1", "only adds to text"},
    {GUEST "vcpus = 33", "1 to 32"},
    {GUEST "vcpus = 4294967297", "1 to 32"},
    {GUEST "cpu_weight = 0", "1 to 65535"},
    {GUEST "cap = 201\nvcpus = 2",
     "a.cfg:2: cap cannot be 201 with vcpus = 2; give 0 (none) to 200"},
    {GUEST "cpus = '6-9'", "choose from 0 to 5"},
    {GUEST "cpus = '3-1'", "name CPUs as in"},
    {GUEST "cpus = '1 2'", "name CPUs as in"},
    {GUEST "on_crash = 'keep'", "choose from destroy, restart, preserve"},
    {GUEST "on_crash = 'coredump-destroy'", "cannot rename, dump or soft-reset a domain"},
    {GUEST "on_crash = 'coredump-restart'", "cannot rename, dump or soft-reset a domain"},
    {GUEST "on_reboot = 'rename-restart'", "cannot rename, dump or soft-reset a domain"},
    {GUEST "on_poweroff = 'soft-reset'", "cannot rename, dump or soft-reset a domain"},
    {GUEST "io = server; on_poweroff = restart", "never restarted or preserved"},
    {GUEST "io = server; on_crash = preserve", "never restarted or preserved"},
    {GUEST "type = 'hvm'", "a.cfg:2: type cannot be \"hvm\"; Thimble emulates no PC"},
    {GUEST "builder = 'hvm'", "a.cfg:2: builder cannot be \"hvm\"; Thimble emulates no PC"},
    {GUEST "builder = 'pvh'", "choose from generic"},
    {GUEST "memory = 0100", "it looks like 100, but Xen reads it in octal, as 64"},
    {GUEST "memory = ' +0100'", "it looks like 100, but Xen reads it in octal, as 64"},
    {GUEST "vcpus = 010", "it looks like 10, but Xen reads it in octal, as 8"},
    {GUEST "cpu_weight = 0177777", "it looks like 177777, but Xen reads it in octal, as 65535"},
    {"options = 'credit2_balance_over=-010'", "like -10, but Xen reads it in octal, as -8"},
    {GUEST "memory = 0x", "whole MiB"},
    {GUEST "memory = 0x0", "whole MiB"},
    {GUEST "memory = -0x40", "whole MiB"},
    {GUEST "memory = 0x100001", "whole MiB"},
    {GUEST "memory = 1e3", "whole MiB"},
    {GUEST "vcpus = 0x21", "1 to 32"},
    {GUEST "vcpus = 0x10000000000000001", "1 to 32"},
    {GUEST "vcpus = 1f", "1 to 32"},
    {GUEST "cpus = 0x3", "name CPUs as in"},
    {GUEST "cpus = 'nodes:0-3,^node:2'", "knows no NUMA nodes"},
    {GUEST "cpus_soft = ['0', 'node:1']", "knows no NUMA nodes"},
    {GUEST "cpus = [['0', '1'], '2']", "cpus takes no list within its list"},
    {GUEST "cpus = ['0']; cpus += ['1']", "set cpus with ="},
    {GUEST "extra = 'a\\101'", "a.cfg:2:12: an octal escape"},
    {GUEST "extra = '\\q'", "unknown escape"},
    {GUEST "extra = 'a \\\nb'", "cannot go on to the next line"},
    {GUEST "dsik = []", "the nearest is disk"},
    {GUEST "maxmen = 64", "the nearest is maxmem"},
    {"options = 'xpti=domu=maybe'", "xpti cannot be \"domu=maybe\""},
    {"options = 'xpti=on,'", "xpti cannot be \"\""},
    {"options = 'pcid=xpti=maybe'", "choose from xpti, all/on, off, no-xpti"},
    {GUEST "name = ''", "name cannot be"},
    {GUEST "name = 'a|b'", "name cannot be"},
    {GUEST "name = 'a\\\\b'", "name cannot be"},
    {GUEST "name = 'a\\nb'", "name cannot be"},
    {GUEST "name = 'a\xc2\x9b'", "name cannot be"},
    {GUEST "vcpus = '\xc2\x9b\033[2J'", "cannot be \"???[2J\""},
    {GUEST "name = '(thimble)'", "name cannot be"},
    {"[guest]\n" GUEST "name = a\n[guest]\n" GUEST "name = a", "a.cfg:6: two guests are named"},
};

START_TEST(refused)
{
    assert_refused(refusals[_i][0], refusals[_i][1]);
}
END_TEST

static const char *with_digits(const char *before, int digits)
{
    static char text[32 * KIB];

    snprintf(text, sizeof(text), "%s'%0*d'\n" GUEST, before, digits, 0);
    return text;
}

START_TEST(lengths)
{
    assert_parses(with_digits("name = ", NAME_SIZE - 1), 0);
    assert_refused(with_digits("name = ", NAME_SIZE), "shorten it to 63");
    assert_parses(with_digits("extra = ", CMDLINE_SIZE - 1), 0);
    ck_assert_uint_eq(strlen(guest->cmdline), CMDLINE_SIZE - 1);
    assert_refused(with_digits("extra = 'a'; extra += ", CMDLINE_SIZE - 1), "shorten it to 1023");
    assert_refused(with_digits("root = 'a'; extra = ", CMDLINE_SIZE - 7), "shorten them to 1023");
    assert_refused(with_digits("extra = ", 20000), "too long");
    assert_refused(with_digits("options = ", 1000), "too long");
    assert_refused(with_digits("on_crash = ", 8000), "000...000");
    assert_contains(last_message, "choose from destroy, restart");
    ck_assert_uint_lt(strlen(last_message), 400);
}
END_TEST

START_TEST(size_limit)
{
    static char text[MAX_CONFIG_SIZE + 2] = GUEST;

    memset(text + strlen(GUEST), '#', MAX_CONFIG_SIZE - strlen(GUEST));
    assert_parses(text, 0);
    text[MAX_CONFIG_SIZE] = '#';
    assert_refused(text, "a.cfg: the file is over 4 MiB");
}
END_TEST

START_TEST(guest_limit)
{
    static char text[32 * (MAX_GUESTS + 1)];
    size_t length = 0;

    for (int i = 0; i < MAX_GUESTS; i++)
        length += sprintf(text + length, "[guest]\n" GUEST);
    assert_parses(text, 0);
    ck_assert_uint_eq(config.guest_count, MAX_GUESTS);
    sprintf(text + length, "[guest]\n" GUEST);
    assert_refused(text, "too many guests");
}
END_TEST

/* parse_bytes() asserts that each outcome is success or exactly one error. */
START_TEST(damaged_files)
{
    static const char sample[] = "options='no-pcid tlb-flush=shift:1 duration=1.5'\n[guest]\n"
                                 "kernel=\"é\\\\\";memory=1G#c\ncpus=['all,^0-1',2]\nvcpus=2";
    static const char replacements[] = "\0\n\r \"'[],;#=+\\^-.:9a\x80\xc3\xf4\xff";
    char text[sizeof(sample)];

    assert_parses(sample, 0);
    for (size_t at = 0; at < sizeof(sample) - 1; at++) {
        for (size_t i = 0; i < sizeof(replacements) - 1; i++) {
            memcpy(text, sample, sizeof(sample));
            text[at] = replacements[i];
            parse_bytes(text, at + 1);
            parse_bytes(text, sizeof(sample) - 1);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, defaults);
    tcase_add_test(tests, whole_file);
    tcase_add_loop_test(tests, spellings, 0, COUNT_OF(two_gib));
    tcase_add_loop_test(tests, utf16, 0, 2);
    tcase_add_loop_test(tests, utf16_without_a_mark, 0, 2);
    tcase_add_test(tests, options_of_another_scheduler);
    tcase_add_test(tests, command_lines);
    tcase_add_loop_test(tests, affinity, 0, COUNT_OF(affinities));
    tcase_add_test(tests, warned);
    tcase_add_test(tests, numbers_as_xl_writes_them);
    tcase_add_test(tests, escapes_as_xl_writes_them);
    tcase_add_test(tests, appending_to_nothing_leaves_out_the_default);
    tcase_add_test(tests, actions);
    tcase_add_test(tests, builders);
    tcase_add_loop_test(tests, ignored_keys, 0, COUNT_OF(keys_without_meaning));
    tcase_add_test(tests, xpti_for_dom0_changes_nothing);
    tcase_add_loop_test(tests, option_spellings, 0, COUNT_OF(option_forms));
    tcase_add_loop_test(tests, refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, lengths);
    tcase_add_test(tests, size_limit);
    tcase_add_test(tests, guest_limit);
    tcase_add_test(tests, damaged_files);
}

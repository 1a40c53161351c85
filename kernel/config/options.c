/* A new option is a field of struct options, in config.h, and a row here. */
#include "kernel/config/options.h"
#include "kernel/config/guest.h"
#include "kernel/config/names.h"
#include "kernel/config/text.h"
#include "kernel/lib/format.h"
#include "schedulers.h"

#define WORD_SIZE                 128
#define OPTION(name, member, ...) SETTING(name, struct options, member, __VA_ARGS__)

#define CHOICE(name, member, first, names, ...)                                                    \
    OPTION(name, member, value_choice, .initial = #first, .choices = names, __VA_ARGS__)
#define SWITCH(name, member, first, ...) CHOICE(name, member, first, "off, on", __VA_ARGS__)
#define NUMBER(name, member, first, low, high, ...)                                                \
    OPTION(name, member, value_number, .initial = #first, .min = low, .max = high, __VA_ARGS__)

/* Ends the row of an option that only one scheduler heeds. Setting it for another is warned of. */
#define ONLY(policy) .scheduler = #policy

static value_kind value_xpti, value_pcid;

const struct setting config_options[] = {
    OPTION("xpti", mm.xpti, value_xpti, .initial = "on", .choices = XPTI_CHOICES),
    CHOICE("xpti-skip-copy", mm.xpti_skip_copy, auto, "auto, on, off"),
    CHOICE("xpti-single-flush", mm.xpti_single_flush, auto, "auto, on, off"),
    OPTION("pcid", mm.pcid, value_pcid, .initial = "xpti", .choices = "xpti, all/on, off, no-xpti"),
    SWITCH("pcid-spaces", mm.pcid_spaces, on),
    SWITCH("invpcid", mm.invpcid, on),
    CHOICE("global-pages", mm.global_pages, auto, "auto, on, off"),
    OPTION("tlb-flush", mm.tlb_flush, value_flush, .initial = "auto"),
    CHOICE("sched", sched.policy, credit2, SCHEDULER_NAMES),
    OPTION("sched_ratelimit_us", sched.ratelimit_us, value_number, .initial = "1000", .min = 100,
           .max = 500000, .or_zero = true),
    SWITCH("prompt-kick", sched.prompt_kick, on),
    CHOICE("credit2_runqueue", sched.runqueue, socket, "cpu, core, socket, node, all",
           ONLY(credit2)),
    NUMBER("sched_credit2_max_cpus_runqueue", sched.max_cpus_runqueue, 16, 1, CPUSET_SIZE,
           ONLY(credit2)),
    NUMBER("sched_credit2_migrate_resist", sched.migrate_resist_us, 500, 0, 1000000, ONLY(credit2)),
    NUMBER("credit2_balance_under", sched.balance_under, 0, -16, 8, ONLY(credit2)),
    NUMBER("credit2_balance_over", sched.balance_over, -3, -16, 8, ONLY(credit2)),
    NUMBER("credit2_load_window_shift", sched.load_window_shift, 30, 20, 36, ONLY(credit2)),
    NUMBER("credit2_load_precision_shift", sched.load_precision_shift, 18, 4, 22, ONLY(credit2)),
    NUMBER("credit2_cap_period_ms", sched.cap_period_ms, 10, 1, 10000, ONLY(credit2)),
    SWITCH("credit2_shortcuts", sched.shortcuts, on, ONLY(credit2)),
    SWITCH("credit2_balance_soft", sched.balance_soft, on, ONLY(credit2)),
    SWITCH("credit2_idle_pull", sched.idle_pull, on, ONLY(credit2)),
    SWITCH("credit2_urgent_io", sched.urgent_io, on, ONLY(credit2)),
    NUMBER("sched_credit_tslice_ms", sched.credit_slice_ms, 30, 1, 1000, ONLY(credit)),
    NUMBER("vcpu_migration_delay", sched.migration_delay_us, 0, 0, 100000, ONLY(credit)),
    OPTION("ple_gap", ple_gap, value_number, .initial = "auto", .max = 65535, .or_auto = true),
    NUMBER("ple_window", ple_window, 4096, 1, 1000000000),
    CHOICE("spec-ctrl", mm.spec_ctrl, auto, "auto/on, off, all"),
    CHOICE("smt", mm.smt, auto, "auto, on, off"),
    NUMBER("spare-cpus", spare_cpus, 0, 0, 255),
    SWITCH("tlb-model", tlb_model, off),
    SWITCH("x2apic", x2apic, on),
    CHOICE("iommu", iommu, on, "off, on/force/required"),
    SWITCH("stats", stats, off),
    SWITCH("trace", trace, off),
    SWITCH("trace-hypercalls", trace_hypercalls, on),
    NUMBER("trace-records", trace_records, 250000, 1, 10000000),
    OPTION("duration", duration, value_seconds, .initial = "0"),
    {0},
};

struct word {
    const char *name, *value;
};

/* A word is NAME=VALUE, or NAME for NAME=on, or no-NAME for NAME=off. This cuts its text in two. */
static struct word split_word(char *text)
{
    char *equals = text + strcspn(text, "=");

    if (*equals) {
        *equals = '\0';
        return (struct word){text, equals + 1};
    }
    if (to_lower(text[0]) == 'n' && to_lower(text[1]) == 'o' && (text[2] == '-' || text[2] == '_'))
        return (struct word){text + 3, "off"};
    return (struct word){text, "on"};
}

/* Xen puts words within values. Gives 1 or 0 if `text` turns `name` on or off, and else -1. */
static int inner_switch(const char *name, const char *text)
{
    char copy[WORD_SIZE];

    format(copy, sizeof(copy), "%s", text);
    struct word word = split_word(copy);
    return config_same_name(word.name, name) ? config_truth(word.value) : -1;
}

/* A mode, or a list as Xen has it: xpti=no-dom0,domu=true. */
static bool value_xpti(const struct reporter *reporter, const struct setting *setting, void *field,
                       const char *text)
{
    do {
        char item[WORD_SIZE];

        text += format(item, sizeof(item), "%.*s", (int)strcspn(text, ","), text);
        int for_guests = inner_switch("domu", item);
        const char *mode = for_guests ? "on" : "off";

        if (inner_switch("dom0", item) >= 0)
            config_warn(reporter, "Thimble has no dom0, so xpti=%s is ignored", item);
        else if (!value_choice(reporter, setting, field, for_guests < 0 ? item : mode))
            return false;
    } while (*text++);
    return true;
}

/* Xen also writes xpti as xpti=true, and no-xpti as xpti=false. */
static bool value_pcid(const struct reporter *reporter, const struct setting *setting, void *field,
                       const char *text)
{
    int isolated = inner_switch("xpti", text);

    if (isolated >= 0)
        text = isolated ? "xpti" : "no-xpti";
    return value_choice(reporter, setting, field, text);
}

static bool set_word(const struct reporter *reporter, struct options *options, struct word word)
{
    const char *name = word.name;
    const struct setting *option = config_find(config_options, name);

    if (option)
        return config_store(reporter, option, options, word.value);
    if (config_find(config_keys, name))
        return config_refuse(reporter, "%s is not a hypervisor option; set it for a guest", name);
    return config_refuse(reporter, "unknown option \"%s\"; the nearest is %s", name,
                         config_nearest(config_options, name));
}

static const char *skip_spaces(const char *text)
{
    while (*text && (u8)*text <= ' ')
        text++;
    return text;
}

bool config_options_set(const struct reporter *reporter, struct options *options, const char *words)
{
    while (*(words = skip_spaces(words))) {
        char word[WORD_SIZE];
        size_t length = 0;

        for (; (u8)*words > ' '; words++) {
            if (length == WORD_SIZE - 1)
                return config_refuse(reporter, "an option is too long; put spaces between options");
            word[length++] = *words;
            /* Spaces around = do not end a word. */
            if (*words == '=' || *skip_spaces(words + 1) == '=')
                words = skip_spaces(words + 1) - 1;
        }
        word[length] = '\0';
        if (!set_word(reporter, options, split_word(word)))
            return false;
    }
    return true;
}

static bool is_heeded(const struct setting *option, const struct options *options)
{
    return !option->scheduler ||
           config_choice_index(SCHEDULER_NAMES, option->scheduler) == (int)options->sched.policy;
}

static bool differs(const struct setting *option, const struct options *a, const struct options *b)
{
    return memcmp((const u8 *)a + option->offset, (const u8 *)b + option->offset, option->size) !=
           0;
}

const char *config_ignored_option(const struct options *options, unsigned index)
{
    struct options usual;

    config_store_initial(config_options, &usual);
    for (const struct setting *option = config_options; option->name; option++)
        if (!is_heeded(option, options) && differs(option, options, &usual) && index-- == 0)
            return option->name;
    return NULL;
}

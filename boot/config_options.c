/* The hypervisor's options. A new one is a field of struct options and a row here. */
#include "boot/config_reader.h"
#include "schedulers.h"

#define WORD_SIZE                 128
#define OPTION(name, member, ...) SETTING(name, struct options, member, __VA_ARGS__)

#define AT(member) offsetof(struct options, member)
#define SWITCH(name, member, first)                                                                \
    OPTION(name, member, VALUE_CHOICE, .initial = #first, .choices = "off, on")
#define NUMBER(name, member, first, low, high)                                                     \
    OPTION(name, member, VALUE_NUMBER, .initial = #first, .min = low, .max = high)

static const struct setting table[] = {
    OPTION("xpti", xpti, VALUE_CHOICE, .initial = "on", .choices = XPTI_CHOICES),
    OPTION("xpti-skip-copy", xpti_skip_copy, VALUE_CHOICE, .initial = "auto",
           .choices = "auto, on, off"),
    OPTION("xpti-single-flush", xpti_single_flush, VALUE_CHOICE, .initial = "auto",
           .choices = "auto, on, off"),
    OPTION("pcid", pcid, VALUE_CHOICE, .initial = "xpti", .choices = "xpti, all/on, off"),
    SWITCH("invpcid", invpcid, on),
    OPTION("global-pages", global_pages, VALUE_CHOICE, .initial = "auto",
           .choices = "auto, on, off"),
    OPTION("tlb-flush", tlb_flush, VALUE_FLUSH, .initial = "auto",
           .choices = "auto, full, range, ceiling:N, shift:N"),
    OPTION("sched", sched.policy, VALUE_CHOICE, .initial = "credit2", .choices = SCHEDULER_NAMES),
    OPTION("sched_ratelimit_us", sched.ratelimit_us, VALUE_NUMBER, .initial = "1000", .min = 100,
           .max = 500000, .or_zero = true),
    SWITCH("prompt-kick", sched.prompt_kick, on),
    OPTION("credit2_runqueue", sched.runqueue, VALUE_CHOICE, .initial = "socket",
           .choices = "cpu, core, socket, node, all"),
    NUMBER("sched_credit2_max_cpus_runqueue", sched.max_cpus_runqueue, 16, 1, CPUSET_SIZE),
    NUMBER("sched_credit2_migrate_resist", sched.migrate_resist_us, 500, 0, 1000000),
    NUMBER("credit2_balance_under", sched.balance_under, 0, -16, 8),
    NUMBER("credit2_balance_over", sched.balance_over, -3, -16, 8),
    NUMBER("credit2_load_window_shift", sched.load_window_shift, 30, 20, 36),
    NUMBER("credit2_load_precision_shift", sched.load_precision_shift, 18, 4, 22),
    NUMBER("credit2_cap_period_ms", sched.cap_period_ms, 10, 1, 10000),
    SWITCH("credit2_shortcuts", sched.shortcuts, on),
    SWITCH("credit2_balance_soft", sched.balance_soft, on),
    SWITCH("credit2_idle_pull", sched.idle_pull, on),
    NUMBER("sched_credit_tslice_ms", sched.credit_slice_ms, 30, 1, 1000),
    NUMBER("vcpu_migration_delay", sched.migration_delay_us, 0, 0, 100000),
    NUMBER("ple_gap", ple_gap, 128, 0, 65535),
    NUMBER("ple_window", ple_window, 4096, 1, 1000000000),
    SWITCH("x2apic", x2apic, on),
    SWITCH("stats", stats, off),
    SWITCH("trace", trace, off),
    SWITCH("trace-hypercalls", trace_hypercalls, on),
    NUMBER("trace-records", trace_records, 250000, 1, 10000000),
    OPTION("duration", duration, VALUE_SECONDS, .initial = "0"),
};

void config_options_reset(struct reader *reader)
{
    config_store_initial(reader, table, COUNT_OF(table), &reader->config->options);
}

const struct setting *config_option(const char *name)
{
    return config_find(table, COUNT_OF(table), name);
}

/* NAME=VALUE, NAME or no-NAME. */
static bool set_word(struct reader *reader, char *name)
{
    char *equals = name;
    const char *value = "on";

    while (*equals && *equals != '=')
        equals++;
    if (*equals) {
        *equals = '\0';
        value = equals + 1;
    } else if ((name[0] | 0x20) == 'n' && (name[1] | 0x20) == 'o' &&
               (name[2] == '-' || name[2] == '_')) {
        name += 3;
        value = "off";
    }

    const struct setting *option = config_option(name);
    if (option)
        return config_store(reader, option, &reader->config->options, value);
    if (config_guest_key(name))
        return config_refuse(reader, "%s is not a hypervisor option; set it for a guest", name);
    return config_refuse(reader, "unknown option \"%s\"; the nearest is %s", name,
                         config_nearest(table, COUNT_OF(table), name));
}

static const char *skip_spaces(const char *text)
{
    while (*text && (u8)*text <= ' ')
        text++;
    return text;
}

bool config_options_set(struct reader *reader, const char *words)
{
    while (*(words = skip_spaces(words))) {
        char word[WORD_SIZE];
        size_t length = 0;

        for (; (u8)*words > ' '; words++) {
            if (length == WORD_SIZE - 1)
                return config_refuse(reader, "an option is too long; put spaces between options");
            word[length++] = *words;
            /* Spaces around = do not end a word. */
            if (*words == '=' || *skip_spaces(words + 1) == '=')
                words = skip_spaces(words + 1) - 1;
        }
        word[length] = '\0';
        if (!set_word(reader, word))
            return false;
    }
    return true;
}

const char *config_show_option(const struct options *options, unsigned index, char *value,
                               size_t size)
{
    if (index >= COUNT_OF(table))
        return NULL;
    config_show(&table[index], options, value, size);
    return table[index].name;
}

static bool is_within(const struct setting *option, size_t first, size_t last)
{
    return option->offset >= first && option->offset <= last;
}

const char *config_ignored_option(const struct options *options, unsigned index)
{
    char policy[KEY_SIZE], value[KEY_SIZE];

    config_choice_name(SCHEDULER_NAMES, options->sched.policy, policy, sizeof(policy));
    for (const struct setting *option = table; option < table + COUNT_OF(table); option++) {
        const char *owner =
            is_within(option, AT(sched.runqueue), AT(sched.idle_pull))                   ? "credit2"
            : is_within(option, AT(sched.credit_slice_ms), AT(sched.migration_delay_us)) ? "credit"
                                                                                         : policy;

        config_show(option, options, value, sizeof(value));
        if (strcmp(owner, policy) != 0 && strcmp(value, option->initial) != 0 && !index--)
            return option->name;
    }
    return NULL;
}

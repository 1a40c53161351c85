#include "kernel/config/value.h"
#include "kernel/config/names.h"
#include "kernel/config/text.h"
#include "kernel/lib/format.h"

#define BILLION        1000000000UL
#define MAX_MEMORY_MIB (1024 * 1024UL)
#define MAX_SHIFT      31

/* Skips spaces, then takes `c` if it is next. It never moves past the end of the text. */
static bool accept(const char **text, char c)
{
    while (**text == ' ')
        ++*text;
    if (**text != c)
        return false;
    *text += c != '\0';
    return true;
}

/* A number over a billion is refused, so that no caller's arithmetic overflows. */
static bool read_digits(const char **text, int base, u64 *value)
{
    const char *first = *text;

    for (*value = 0; hex_digit(**text) >= 0 && hex_digit(**text) < base && *value <= BILLION;
         ++*text)
        *value = *value * base + hex_digit(**text);
    return *text > first && *value <= BILLION;
}

static bool read_whole(const char **text, u64 *value)
{
    accept(text, '+');
    return read_digits(text, 10, value);
}

/* All of the text as a whole number, perhaps with a sign. It is in hex after 0x, else in `base`. */
static bool read_integer(const char *text, int base, i64 *value)
{
    i64 sign = accept(&text, '-') ? -1 : 1;
    u64 size;

    accept(&text, '+');
    if (text[0] == '0' && to_lower(text[1]) == 'x') {
        text += 2;
        base = 16;
    }
    bool whole = read_digits(&text, base, &size) && accept(&text, '\0');
    *value = sign * (i64)size;
    return whole;
}

/* To Xen a leading zero means octal, which its writer may or may not have known. */
static bool check_base(const struct reporter *reporter, const struct setting *setting,
                       const char *text)
{
    char first_digit = text[strcspn(text, "0123456789")];
    i64 octal, decimal;

    if (first_digit != '0' || !read_integer(text, 8, &octal) || !read_integer(text, 10, &decimal) ||
        octal == decimal)
        return true;
    return config_refuse_value(
        reporter, setting, text,
        "it looks like %ld, but Xen reads it in octal, as %ld; write one of those", decimal, octal);
}

static bool read_billionths(const char **text, u64 *value)
{
    *value = 0;
    if (!((*text)[0] == '.' && is_digit((*text)[1])) && !read_whole(text, value))
        return false;
    *value *= BILLION;
    if (**text == '.')
        for (u64 weight = BILLION / 10; is_digit(*++*text); weight /= 10)
            *value += (**text - '0') * weight;
    return true;
}

bool config_parse_cpus(cpuset_t *set, const char *text, unsigned cpu_count)
{
    *set = (cpuset_t){0};
    do {
        bool remove = accept(&text, '^');
        u64 first = 0, last = cpu_count;

        if (accept(&text, 'a') || accept(&text, 'A')) {
            if (to_lower(*text++) != 'l' || to_lower(*text++) != 'l')
                return false;
        } else {
            if (!read_whole(&text, &first))
                return false;
            last = first;
            if (accept(&text, '-') && (!read_whole(&text, &last) || last < first))
                return false;
        }
        for (u64 cpu = first; cpu <= last && cpu < cpu_count; cpu++)
            cpuset_put(set, cpu, !remove);
    } while (accept(&text, ','));
    return !*text;
}

bool value_number(const struct reporter *reporter, const struct setting *setting, void *field,
                  const char *text)
{
    i64 number;
    bool whole = read_integer(text, 10, &number);

    if (!check_base(reporter, setting, text))
        return false;
    if (setting->or_auto && config_same_name(text, "auto"))
        number = NUMBER_AUTO;
    else if (!whole || number > setting->max ||
             (number < setting->min && (number || !setting->or_zero)))
        return config_refuse_value(reporter, setting, text, "give %s%sa whole number from %d to %d",
                                   setting->or_auto ? "auto or " : "",
                                   setting->or_zero ? "0 or " : "", setting->min, setting->max);
    *(i32 *)field = (i32)number;
    return true;
}

bool value_choice(const struct reporter *reporter, const struct setting *setting, void *field,
                  const char *text)
{
    int truth = config_truth(text);
    int index = config_choice_index(setting->choices, truth < 0 ? text : truth ? "on" : "off");

    if (setting->lacks && config_choice_index(setting->lacks->choices, text) >= 0)
        return config_refuse_value(reporter, setting, text, "%s", setting->lacks->cause);
    if (index < 0)
        return config_refuse_value(reporter, setting, text, "choose from %s", setting->choices);
    memcpy(field, &index, setting->size); /* a bool or an enum, low byte first */
    return true;
}

bool value_memory(const struct reporter *reporter, const struct setting *setting, void *field,
                  const char *text)
{
    static const char units[] = "k/kb/kib, m/mb/mib, g/gb/gib, t/tb/tib";
    enum { UNIT_KIB, UNIT_MIB }; /* each unit is 2^10 times the last */
    const char *rest = text;
    u64 amount; /* in billionths of the unit, then of a KiB */
    i64 plain;
    int unit = -1;

    if (!check_base(reporter, setting, text))
        return false;
    if (read_integer(text, 10, &plain) && plain > 0) {
        amount = plain * BILLION;
        unit = UNIT_MIB;
    } else if (read_billionths(&rest, &amount)) {
        unit = accept(&rest, '\0') ? UNIT_MIB : config_choice_index(units, rest);
    }
    if (unit < 0 || __builtin_mul_overflow(amount, BIT(10 * unit), &amount) || !amount ||
        amount % (KIB * BILLION) || amount / (KIB * BILLION) > MAX_MEMORY_MIB)
        return config_refuse_value(reporter, setting, text,
                                   "give whole MiB from 1 to %lu, such as 512, \"512M\" or \"2G\"",
                                   MAX_MEMORY_MIB);
    *(u64 *)field = amount / BILLION * KIB;
    return true;
}

bool value_seconds(const struct reporter *reporter, const struct setting *setting, void *field,
                   const char *text)
{
    const char *rest = text;

    if (!read_billionths(&rest, field) || (*rest && strcmp(rest, "s")))
        return config_refuse_value(reporter, setting, text, "give seconds, such as 10 or 0.5");
    return true;
}

bool value_flush(const struct reporter *reporter, const struct setting *setting, void *field,
                 const char *text)
{
    const char *rest = text + strcspn(text, ":");
    char rule[KEY_SIZE];
    u64 number = 0;

    format(rule, sizeof(rule), "%.*s%s", (int)(rest - text), text, *rest ? ":N" : "");
    int index = config_choice_index(FLUSH_CHOICES, rule);
    if (index < 0 || (accept(&rest, ':') && !read_whole(&rest, &number)) || *rest)
        return config_refuse_value(reporter, setting, text, "choose from " FLUSH_CHOICES);
    if (index == FLUSH_SHIFT && number > MAX_SHIFT)
        return config_refuse_value(reporter, setting, text, "give a shift from 0 to %d", MAX_SHIFT);
    *(struct flush_policy *)field = (struct flush_policy){index, number};
    return true;
}

void config_show_flush(struct flush_policy policy, char *text, size_t size)
{
    config_choice_name(FLUSH_CHOICES, policy.rule, text, size);

    size_t colon = strcspn(text, ":");
    if (text[colon])
        format(text + colon, size - colon, ":%u", policy.parameter);
}

static bool read_cpus(const struct reporter *reporter, const struct setting *setting, cpuset_t *set,
                      const char *text)
{
    bool names_nodes = text[strcspn(text, ":")]; /* as in xl's "node:1" and "nodes:0-3" */

    return config_parse_cpus(set, text, CPUSET_SIZE) ||
           config_refuse_value(reporter, setting, text,
                               "%sname CPUs as in \"all\", \"2\" or \"0-3,5,^1\"",
                               names_nodes ? "Thimble knows no NUMA nodes, so " : "");
}

bool value_cpus(const struct reporter *reporter, const struct setting *setting, void *field,
                const char *text)
{
    cpuset_t *sets = field;

    if (!read_cpus(reporter, setting, &sets[0], text))
        return false;
    for (unsigned vcpu = 1; vcpu < MAX_VCPUS; vcpu++)
        sets[vcpu] = sets[0];
    return true;
}

/* Puts `text` behind the first `kept` bytes of the field. */
static bool put_text(const struct reporter *reporter, const struct setting *setting, char *field,
                     size_t kept, const char *text)
{
    if (kept + strlen(text) >= setting->size)
        return config_refuse(reporter, "%s is %zu bytes long; shorten it to %u", setting->name,
                             kept + strlen(text), setting->size - 1);
    memcpy(field + kept, text, strlen(text) + 1);
    return true;
}

bool value_text(const struct reporter *reporter, const struct setting *setting, void *field,
                const char *text)
{
    return put_text(reporter, setting, field, 0, text);
}

static void *field_of(const struct setting *setting, void *record)
{
    return (char *)record + setting->offset;
}

bool config_store(const struct reporter *reporter, const struct setting *setting, void *record,
                  const char *text)
{
    return setting->read(reporter, setting, field_of(setting, record), text);
}

bool config_append(const struct reporter *reporter, const struct setting *setting, void *record,
                   const char *text)
{
    char *field = field_of(setting, record);

    return put_text(reporter, setting, field, strlen(field), text);
}

bool config_store_list(const struct reporter *reporter, const struct setting *setting, void *record,
                       const char *items, unsigned count)
{
    cpuset_t *sets = field_of(setting, record);

    for (unsigned vcpu = 0; vcpu < MAX_VCPUS; vcpu++) {
        if (!read_cpus(reporter, setting, &sets[vcpu], vcpu < count ? items : "all"))
            return false;
        if (vcpu < count)
            items += strlen(items) + 1;
    }
    return true;
}

/* We wrote the defaults, so a bad one is our own bug. */
static void report_bad_default(bool error, const char *message)
{
    (void)error;
    panic("%s", message);
}

void config_store_initial(const struct setting *table, void *record)
{
    char message[256];
    const struct reporter reporter = {
        report_bad_default, {.file = "defaults"}, message, sizeof(message)};

    for (; table->name; table++)
        if (table->initial)
            config_store(&reporter, table, record, table->initial);
}

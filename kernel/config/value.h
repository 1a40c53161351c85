/*
 * From the text of a value to the field that holds it. A table of settings describes a
 * record: each row names one of its fields, and says which kind of value that takes.
 * A function that returns false has reported why.
 */
#pragma once

#include "kernel/config/config.h"
#include "kernel/config/report.h"

#define XPTI_CHOICES  "on, off, classic, naive, default"
#define FLUSH_CHOICES "auto, full, range, ceiling:N, shift:N"

struct setting;

typedef bool value_kind(const struct reporter *reporter, const struct setting *setting, void *field,
                        const char *text);

/* Choices that Xen has and Thimble has not. */
struct lack {
    const char *choices;
    const char *cause; /* with the remedy */
};

/* A key or an option. A table of them ends in a row without a name. */
struct setting {
    const char *name;
    unsigned offset, size; /* of its field */
    value_kind *read;
    const char *initial; /* its default, as a user would write it */
    const char *choices; /* in the order of their enum; names.h has the form */
    const struct lack *lacks;
    i32 min, max;
    bool or_zero, or_auto; /* are allowed besides that range */
    const char *scheduler; /* the only one that heeds this option; NULL if all do */
};
#define SETTING(name, type, member, ...)                                                           \
    {                                                                                              \
        name, offsetof(type, member), sizeof(__typeof__(((type *)0)->member)), .read = __VA_ARGS__ \
    }

value_kind value_text;    /* an array of char */
value_kind value_number;  /* an i32 */
value_kind value_choice;  /* an enum or a bool */
value_kind value_memory;  /* a u64, in bytes */
value_kind value_seconds; /* an i64, in nanoseconds */
value_kind value_flush;   /* a struct flush_policy */
value_kind value_cpus;    /* a cpuset_t for each of MAX_VCPUS; it may name CPUs that do not exist */

#define config_refuse_value(reporter, setting, text, remedy, ...)                                  \
    config_refuse(reporter, "%s cannot be \"%s\"; " remedy, (setting)->name, text, ##__VA_ARGS__)

void config_store_initial(const struct setting *table, void *record);
bool config_store(const struct reporter *reporter, const struct setting *setting, void *record,
                  const char *text);

/* For a value_text: adds to what it holds. */
bool config_append(const struct reporter *reporter, const struct setting *setting, void *record,
                   const char *text);

/* For a value_cpus: one item for each vCPU, each behind the zero byte of the last. */
bool config_store_list(const struct reporter *reporter, const struct setting *setting, void *record,
                       const char *items, unsigned count);

/* Reads a list such as "0-3,^1" or "all", leaving out CPUs that do not exist. Reports nothing. */
bool config_parse_cpus(cpuset_t *set, const char *text, unsigned cpu_count);

/* Writes a policy as value_flush reads it. */
void config_show_flush(struct flush_policy policy, char *text, size_t size);

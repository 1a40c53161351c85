/*
 * The parts of the configuration parser, for each other and for thimble-config.
 * A function that takes a reader and fails has reported why.
 */
#pragma once

#include "boot/config.h"

#define KEY_SIZE       40
#define VALUE_SIZE     8192
#define MAX_GUEST_KEYS 24
#define XPTI_CHOICES   "on, off, classic, naive"

/* For messages. A command-line argument has a `file` and no line. */
struct place {
    const char *file;
    unsigned line, column;
};

struct statement {
    enum { STATEMENT_END, STATEMENT_SECTION, STATEMENT_SET, STATEMENT_APPEND } kind;
    char key[KEY_SIZE];
    bool list;
    unsigned items; /* strings in `value`, each behind the zero byte of the last */
    size_t length;
    char value[VALUE_SIZE];
};

/* A guest whose keys may still change, so that rules between keys have to wait. */
struct guest_draft {
    struct guest_config guest;
    char root[CMDLINE_SIZE], extra[CMDLINE_SIZE];
    struct affinity_draft {
        cpuset_t sets[MAX_VCPUS];
        unsigned listed; /* 0 if one set serves every vCPU */
    } hard, soft;
    struct place start, given[MAX_GUEST_KEYS];
};

struct reader {
    struct config *config;
    unsigned cpu_count;
    config_report *report;
    /* Points `draft` at a fresh one. */
    bool (*next_guest)(struct reader *reader);

    struct guest_draft *draft;
    bool overriding; /* a key may be given again without a warning */
    struct place place;
    struct statement statement;
    char message[VALUE_SIZE + 2 * PATH_SIZE];
};

enum value_kind {
    VALUE_TEXT,
    VALUE_NUMBER,
    VALUE_CHOICE,
    VALUE_MEMORY,
    VALUE_SECONDS,
    VALUE_CPUS,
    VALUE_FLUSH,
};

/* A key or an option. It holds no pointers, so that its tables work at any load address. */
struct setting {
    char name[KEY_SIZE];
    unsigned offset, size;
    enum value_kind kind;
    char initial[16];
    char choices[128]; /* in the order of their enum; "all/on" is two names for one */
    i32 min, max;
    bool or_zero; /* besides that range */
};
#define SETTING(name_, type, member, ...)                                                          \
    {                                                                                              \
        .name = name_, .offset = offsetof(type, member), .size = sizeof(((type *)0)->member),      \
        .kind = __VA_ARGS__                                                                        \
    }

/* config.c */
bool config_refuse(struct reader *reader, const char *text, ...) PRINTF(2, 3);
void config_warn(struct reader *reader, const char *text, ...) PRINTF(2, 3);
bool config_read(struct reader *reader, const char *file, const u8 *text, size_t size);

/* config_scan.c */
struct scanner {
    struct reader *reader;
    const u8 *next, *end;
    enum { ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE } encoding;
    i32 c; /* the code point at `place` */
    struct place place;
};
void config_scan_start(struct scanner *in, struct reader *reader, const u8 *text, size_t size);
bool config_scan_statement(struct scanner *in);
bool config_scan_value(struct scanner *in);

/* config_names.c */
bool config_same_name(const char *a, const char *b);
int config_choice_index(const char *choices, const char *word);
void config_choice_name(const char *choices, unsigned index, char *name, size_t size);
const struct setting *config_find(const struct setting *table, size_t count, const char *name);
const char *config_nearest(const struct setting *table, size_t count, const char *name);

/* config_value.c: `record` is the structure that the setting's offset is counted in. */
bool config_store(struct reader *reader, const struct setting *setting, void *record,
                  const char *text);
void config_store_initial(struct reader *reader, const struct setting *table, size_t count,
                          void *record);
void config_show(const struct setting *setting, const void *record, char *text, size_t size);

/* config_options.c */
void config_options_reset(struct reader *reader);
bool config_options_set(struct reader *reader, const char *words);
const struct setting *config_option(const char *name);

/* config_guest.c */
void config_guest_start(struct reader *reader, struct guest_draft *draft);
bool config_guest_set(struct reader *reader);
bool config_guest_finish(struct reader *reader, struct guest_draft *draft);
const struct setting *config_guest_key(const char *name);
const struct place *config_guest_given(const struct guest_draft *draft, const char *key);

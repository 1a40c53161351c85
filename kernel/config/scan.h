/*
 * From bytes to statements: KEY = VALUE, KEY += VALUE and [SECTION].
 *
 * The bytes are UTF-16 if they start with its byte order mark, and otherwise UTF-8.
 * Statements are always UTF-8. A function that returns false has reported why.
 */
#pragma once

#include "kernel/config/names.h"
#include "kernel/config/report.h"

#define VALUE_SIZE  8192
#define NESTED_LIST "%s takes no list within its list; put each item in quotes"

struct statement {
    enum { STATEMENT_END, STATEMENT_SECTION, STATEMENT_SET, STATEMENT_APPEND } kind;
    char key[KEY_SIZE];
    bool list, nested; /* the items of inner lists stand among the others */
    unsigned items;    /* strings in `value`, each behind the zero byte of the last */
    size_t length;
    char value[VALUE_SIZE];
};

struct scanner {
    struct reporter *reporter;
    const u8 *next, *end;
    enum { ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE } encoding;
    i32 c; /* the code point at `place`; negative at the end, or where the bytes are not text */
    struct place place;
};

/* The reporter's place names the file. */
bool config_scan_start(struct scanner *in, struct reporter *reporter, const u8 *text, size_t size);

/* Also moves the reporter's place to the statement's line. */
bool config_scan_statement(struct scanner *in, struct statement *out);

/* Reads only what would follow the = of a statement. */
bool config_scan_value(struct scanner *in, struct statement *out);

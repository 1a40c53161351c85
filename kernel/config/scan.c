#include "kernel/config/scan.h"
#include "kernel/config/text.h"

enum { END_OF_TEXT = -1, NOT_TEXT = -2 };

#define NO_BREAK_SPACE    0xa0
#define FIRST_CURLY_QUOTE 0x2018
#define LAST_CURLY_QUOTE  0x201f
#define BYTE_ORDER_MARK   0xfeff
#define LAST_CODE_POINT   0x10ffff

/* UTF-16 spells a code point from FIRST_PAIRED up as two surrogates, with ten bits in each. */
#define FIRST_PAIRED      0x10000
#define HIGH_SURROGATE    0xd800
#define LOW_SURROGATE     0xdc00
#define SURROGATE_PAYLOAD 0x3ff
#define SURROGATE_BITS    10

/* The forms of a character in UTF-8, by how many continuation bytes follow the lead byte. */
static const struct {
    u8 lead, payload; /* the lead byte's fixed bits, and the mask of its others */
    i32 least;        /* a smaller code point must use a shorter form */
} utf8_forms[] = {
    {.lead = 0x00, .payload = 0x7f, .least = 0},
    {.lead = 0xc0, .payload = 0x1f, .least = 0x80},
    {.lead = 0xe0, .payload = 0x0f, .least = 0x800},
    {.lead = 0xf0, .payload = 0x07, .least = 0x10000},
};

static i32 next_utf8(struct scanner *in)
{
    u8 lead = *in->next++;
    unsigned form = 0;

    while ((lead & ~utf8_forms[form].payload) != utf8_forms[form].lead)
        if (++form == COUNT_OF(utf8_forms))
            return NOT_TEXT;

    i32 c = lead & utf8_forms[form].payload;
    for (unsigned more = form; more; more--) {
        if (in->next == in->end || !is_continuation(*in->next))
            return NOT_TEXT;
        c = c << UTF8_PAYLOAD_BITS | (*in->next++ & UTF8_PAYLOAD);
    }
    return c < utf8_forms[form].least || c > LAST_CODE_POINT ? NOT_TEXT : c;
}

static bool is_surrogate(i32 unit, i32 half)
{
    return (unit & ~SURROGATE_PAYLOAD) == half;
}

/* Half a unit at the end of the file gives 0, which is not text. */
static i32 next_utf16_unit(struct scanner *in)
{
    if (in->end - in->next < 2) {
        in->next = in->end;
        return 0;
    }
    const u8 *unit = in->next;
    in->next += 2;
    return in->encoding == ENCODING_UTF16_LE ? unit[0] | unit[1] << 8 : unit[0] << 8 | unit[1];
}

static i32 next_utf16(struct scanner *in)
{
    i32 high = next_utf16_unit(in);

    if (!is_surrogate(high, HIGH_SURROGATE))
        return high;
    i32 low = next_utf16_unit(in);
    if (!is_surrogate(low, LOW_SURROGATE))
        return NOT_TEXT;
    return FIRST_PAIRED +
           ((high & SURROGATE_PAYLOAD) << SURROGATE_BITS | (low & SURROGATE_PAYLOAD));
}

static void advance(struct scanner *in)
{
    i32 last = in->c;

    if (in->next == in->end)
        in->c = END_OF_TEXT;
    else
        in->c = in->encoding == ENCODING_UTF8 ? next_utf8(in) : next_utf16(in);
    if (in->c == 0 || is_surrogate(in->c, HIGH_SURROGATE) || is_surrogate(in->c, LOW_SURROGATE))
        in->c = NOT_TEXT;

    if (last == '\n' || (last == '\r' && in->c != '\n')) {
        in->place.line++;
        in->place.column = 0;
    }
    in->place.column += last != BYTE_ORDER_MARK;
}

bool config_scan_start(struct scanner *in, struct reporter *reporter, const u8 *text, size_t size)
{
    *in = (struct scanner){.reporter = reporter, .next = text, .end = text + size};
    in->place = (struct place){.file = reporter->place.file, .line = 1};

    if (size >= 2) {
        if ((text[0] | text[1] << 8) == BYTE_ORDER_MARK)
            in->encoding = ENCODING_UTF16_LE;
        else if ((text[0] << 8 | text[1]) == BYTE_ORDER_MARK)
            in->encoding = ENCODING_UTF16_BE;
        else if (!text[0] != !text[1]) /* in UTF-16, one half of an ASCII character is zero */
            return config_refuse_at(reporter, in->place,
                                    "this looks like UTF-16 without a byte order mark; "
                                    "save the file as UTF-8");
    }
    advance(in);
    return true;
}

static bool is_blank(i32 c)
{
    return c == ' ' || c == '\t' || c == NO_BREAK_SPACE || c == BYTE_ORDER_MARK;
}

static bool is_curly_quote(i32 c)
{
    return c >= FIRST_CURLY_QUOTE && c <= LAST_CURLY_QUOTE;
}

static bool ends_line(i32 c)
{
    return c == '\n' || c == '\r' || c == END_OF_TEXT;
}

static bool ends_statement(i32 c)
{
    return ends_line(c) || c == ';' || c == '#';
}

/* Some characters explain the trouble better than what was expected in their place. */
static bool refuse_here(struct scanner *in, const char *problem)
{
    if (in->c == NOT_TEXT)
        problem = "this is not UTF-8 or UTF-16 text; save the file as UTF-8";
    else if (is_curly_quote(in->c))
        problem = "a curly quote; use a straight one (\")";
    return config_refuse_at(in->reporter, in->place, "%s", problem);
}

static bool accept(struct scanner *in, i32 c)
{
    if (in->c != c)
        return false;
    advance(in);
    return true;
}

static void skip_blanks(struct scanner *in)
{
    while (is_blank(in->c))
        advance(in);
}

/* Also skips comments, line ends and `separator`. */
static void skip_gaps(struct scanner *in, i32 separator)
{
    for (bool comment = false; in->c != END_OF_TEXT; advance(in)) {
        comment = !ends_line(in->c) && (comment || in->c == '#');
        if (!comment && !is_blank(in->c) && !ends_line(in->c) && in->c != separator)
            break;
    }
}

/* Adds a code point to the value, in UTF-8. */
static bool put(struct scanner *in, struct statement *out, i32 c)
{
    unsigned more = COUNT_OF(utf8_forms) - 1;

    while (more && c < utf8_forms[more].least)
        more--;
    if (c == NOT_TEXT || out->length + more >= VALUE_SIZE)
        return refuse_here(in, "the value is too long; shorten it");
    out->value[out->length++] = (char)(utf8_forms[more].lead | c >> UTF8_PAYLOAD_BITS * more);
    while (more--)
        out->value[out->length++] =
            (char)(UTF8_CONTINUATION | (c >> UTF8_PAYLOAD_BITS * more & UTF8_PAYLOAD));
    return true;
}

/* The two digits after \x number a character, not a byte, so the value stays UTF-8. */
static bool scan_numbered(struct scanner *in, struct statement *out)
{
    const char *remedy = "\\x takes two hex digits, from 01 to ff; write \\\\ for a backslash";
    i32 c = 0;

    for (unsigned i = 0; i < 2; i++) {
        advance(in);
        if (hex_digit(in->c) < 0)
            return refuse_here(in, remedy);
        c = 16 * c + hex_digit(in->c);
    }
    return c ? put(in, out, c) : refuse_here(in, remedy);
}

static bool scan_escape(struct scanner *in, struct statement *out)
{
    static const char letters[] = "abfnrtv\\\"'", meanings[] = "\a\b\f\n\r\t\v\\\"'";

    for (unsigned i = 0; letters[i]; i++)
        if (in->c == letters[i])
            return put(in, out, meanings[i]);
    if (in->c == 'x')
        return scan_numbered(in, out);
    if (ends_line(in->c))
        return refuse_here(
            in, "a string cannot go on to the next line; close it, and add the rest with +=");
    if (in->c >= '0' && in->c <= '7')
        return refuse_here(in, "an octal escape, which xl drops from the string; "
                               "write \\xHH for a character, or \\\\ for a backslash");
    return refuse_here(in, "unknown escape; write \\\\ for a backslash, or / in a path");
}

static bool scan_string(struct scanner *in, struct statement *out)
{
    struct place opening = in->place;
    i32 quote = in->c;

    for (advance(in); !accept(in, quote); advance(in)) {
        if (in->c == '\n' || in->c == END_OF_TEXT)
            return config_refuse_at(in->reporter, opening,
                                    "this string is not closed; "
                                    "end it on the same line with the same straight quote");
        if (!(accept(in, '\\') ? scan_escape(in, out) : put(in, out, in->c)))
            return false;
    }
    return true;
}

/* An = or a quote in a bare value most likely means two statements run together. */
static bool scan_bare(struct scanner *in, struct statement *out)
{
    size_t start = out->length;

    for (; !ends_statement(in->c); advance(in)) {
        /* An = in a list is the next key's, and scan_list() will miss the bracket. */
        if (out->list && (in->c == ',' || in->c == ']' || in->c == '='))
            break;
        if (in->c == '=' || in->c == '"' || in->c == '\'' || is_curly_quote(in->c))
            return refuse_here(in, "put the whole value in quotes, and one key on each line");
        if (!put(in, out, is_blank(in->c) ? ' ' : in->c))
            return false;
    }
    while (out->length > start && out->value[out->length - 1] == ' ')
        out->length--;
    return out->length > start || refuse_here(in, "a value is missing; write \"\" for none");
}

static bool scan_item(struct scanner *in, struct statement *out)
{
    out->items++;
    return (in->c == '"' || in->c == '\'' ? scan_string(in, out) : scan_bare(in, out)) &&
           put(in, out, '\0');
}

static bool scan_list(struct scanner *in, struct statement *out)
{
    struct place opening = in->place;
    unsigned depth = 0;

    for (;;) {
        if (accept(in, '[')) {
            out->nested |= ++depth > 1;
        } else if (accept(in, ']')) {
            if (--depth == 0)
                return true;
        } else if (ends_statement(in->c)) {
            break;
        } else {
            if (!scan_item(in, out))
                return false;
            skip_gaps(in, ' ');
            if (in->c != ',' && in->c != ']')
                break;
        }
        skip_gaps(in, ',');
    }
    return config_refuse_at(in->reporter, opening,
                            "this list is not closed; put , between its items and ] last");
}

bool config_scan_value(struct scanner *in, struct statement *out)
{
    skip_blanks(in);
    out->length = out->items = 0;
    out->list = in->c == '[';
    out->nested = false;
    if (!(out->list ? scan_list(in, out) : scan_item(in, out)))
        return false;
    skip_blanks(in);
    return ends_statement(in->c) ||
           refuse_here(in, "expected the end of the line; check the quotes, or add ; between keys");
}

static bool scan_key(struct scanner *in, struct statement *out)
{
    size_t length = 0;

    skip_blanks(in);
    for (; length < KEY_SIZE - 1; advance(in)) {
        if (!is_letter(in->c) && !is_digit(in->c) && in->c != '_' && in->c != '-')
            break;
        out->key[length++] = (char)in->c;
    }
    out->key[length] = '\0';
    skip_blanks(in);
    return length || refuse_here(in, "expected KEY = VALUE; a comment starts with #");
}

bool config_scan_statement(struct scanner *in, struct statement *out)
{
    skip_gaps(in, ';');
    in->reporter->place.line = in->place.line;
    if (in->c == END_OF_TEXT) {
        out->kind = STATEMENT_END;
        return true;
    }
    if (accept(in, '[')) {
        out->kind = STATEMENT_SECTION;
        return scan_key(in, out) &&
               (accept(in, ']') || refuse_here(in, "expected ], as in [guest]"));
    }
    if (!scan_key(in, out))
        return false;
    out->kind = accept(in, '+') ? STATEMENT_APPEND : STATEMENT_SET;
    if (!accept(in, '='))
        return refuse_here(in, "expected = after the key, as in memory = 512");
    return config_scan_value(in, out);
}

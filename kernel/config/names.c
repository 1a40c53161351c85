#include "kernel/config/names.h"
#include "kernel/config/text.h"
#include "kernel/config/value.h"
#include "kernel/lib/format.h"

static int fold(char c)
{
    return c == '_' ? '-' : to_lower(c);
}

static bool matches(const char *name, size_t length, const char *word)
{
    for (size_t i = 0; i < length; i++)
        if (fold(name[i]) != fold(word[i]))
            return false;
    return !word[length];
}

bool config_same_name(const char *a, const char *b)
{
    return matches(a, strlen(a), b);
}

int config_choice_index(const char *choices, const char *word)
{
    for (int index = 0;;) {
        size_t length = strcspn(choices, ",/");
        if (matches(choices, length, word))
            return index;
        choices += length;
        if (!*choices)
            return -1;
        index += *choices == ',';
        choices += *choices == ',' ? 2 : 1;
    }
}

void config_choice_name(const char *choices, unsigned index, char *name, size_t size)
{
    for (; index && *choices; choices++)
        index -= *choices == ' ';
    format(name, size, "%.*s", (int)strcspn(choices, ",/"), choices);
}

int config_truth(const char *word)
{
    return config_choice_index("off/false/no/0/disable, on/true/yes/1/enable", word);
}

const struct setting *config_find(const struct setting *table, const char *name)
{
    while (table->name && !config_same_name(table->name, name))
        table++;
    return table->name ? table : NULL;
}

/* Levenshtein's distance, one row at a time. */
static unsigned edit_distance(const char *known, const char *typed)
{
    unsigned row[KEY_SIZE];
    size_t length = strlen(known);

    ASSERT(length < KEY_SIZE);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        unsigned diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            unsigned replaced = diagonal + (fold(known[i - 1]) != fold(*typed));
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *config_nearest(const struct setting *table, const char *name)
{
    const char *best = table->name;

    for (; table->name; table++)
        if (edit_distance(table->name, name) < edit_distance(best, name))
            best = table->name;
    return best;
}

void config_find_nearer(const char *choices, const char *name, char nearest[KEY_SIZE])
{
    while (*choices) {
        char known[KEY_SIZE];
        size_t length = strcspn(choices, ",/ ");

        format(known, sizeof(known), "%.*s", (int)length, choices);
        if (length && edit_distance(known, name) < edit_distance(nearest, name))
            memcpy(nearest, known, length + 1);
        choices += length ? length : 1;
    }
}

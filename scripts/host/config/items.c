#include "scripts/host/config/items.h"

#include <stdlib.h>

void items_take(struct items *items, struct reader *reader, unsigned key)
{
    const struct statement *statement = &reader->statement;
    const struct item **last = &items->last[key];
    const char *text = statement->value;

    if (statement->list && (int)key == config_choice_index(LAUNCHER_KEYS, "exec"))
        config_refuse(&reader->reporter, "exec takes one command, not a list");
    if (statement->nested)
        config_refuse(&reader->reporter, NESTED_LIST, statement->key);
    if (statement->kind == STATEMENT_SET && *last && !reader->overriding)
        config_warn(&reader->reporter, "%s is given twice; the last wins", statement->key);
    if (statement->kind == STATEMENT_SET)
        *last = NULL;
    for (unsigned i = 0; i < (statement->list ? statement->items : 1); i++) {
        size_t size = strlen(text) + 1;
        struct item *item = malloc(sizeof(*item) + size);

        if (!item)
            panic("out of memory");
        item->previous = *last;
        item->place = reader->reporter.place;
        memcpy(item->text, text, size);
        *last = item;
        text += size;
    }
}

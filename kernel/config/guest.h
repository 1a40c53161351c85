/*
 * A guest's keys, with the meanings that they have in xl.cfg, and the rules between them.
 *
 * Keys come in any order, and the launcher's command line may override them later. So
 * they are gathered in a draft, and the rules are checked only when that is finished.
 * A function that returns false has reported why.
 */
#pragma once

#include "kernel/config/other_keys.h"
#include "kernel/config/value.h"

#define MAX_GUEST_KEYS 24

struct reader;

struct guest_draft {
    struct guest_config guest;
    char root[CMDLINE_SIZE], extra[CMDLINE_SIZE];
    bool builder; /* only whether it is given counts */
    struct place start;

    /* By the key's row in config_keys. */
    struct place given[MAX_GUEST_KEYS]; /* has no file if the key was not given */
    unsigned listed[MAX_GUEST_KEYS];    /* how many items it had; 0 unless it had a list */
};

/* Their record is a draft. */
extern const struct setting config_keys[];

/* Gives the draft its defaults, and makes it the reader's. */
void config_guest_start(struct reader *reader, struct guest_draft *draft);

/* Applies the reader's statement to the reader's draft. */
bool config_guest_set(struct reader *reader);

/* Adds the guest to the reader's configuration, whose options must be final. */
bool config_guest_finish(struct reader *reader, struct guest_draft *draft);

bool config_guest_gives(const struct guest_draft *draft, const char *key);

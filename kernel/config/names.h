/* Matching the names of keys, options and choices. Case never counts, and - equals _. */
#pragma once

#include "kernel/lib/base.h"

#define KEY_SIZE 40 /* holds any name that we know */

struct setting;

bool config_same_name(const char *a, const char *b);

/*
 * Choices are written as "xpti, all/on, off", where "all/on" is two names for one.
 * The index is -1 if `word` is none of them.
 */
int config_choice_index(const char *choices, const char *word);
void config_choice_name(const char *choices, unsigned index, char *name, size_t size);

/* 1 for on, true, yes, enable or 1; 0 for their opposites; else -1. */
int config_truth(const char *word);

/* The row of that name, or NULL. */
const struct setting *config_find(const struct setting *table, const char *name);

/* The name in the table that a misspelt one most resembles. */
const char *config_nearest(const struct setting *table, const char *name);

/* Replaces `nearest` if one of the choices resembles `name` more. */
void config_find_nearer(const char *choices, const char *name, char nearest[KEY_SIZE]);

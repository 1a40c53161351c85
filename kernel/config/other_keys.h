/*
 * The keys of a guest that have no row in config_keys: the launcher's, and those of xl.cfg that
 * mean nothing here. Any other counts as misspelt, where xl would pass over it in silence.
 */
#pragma once

#include "kernel/lib/base.h"

/* Keys that only the launcher understands, so that ring 0 need parse none of their values. */
#define LAUNCHER_KEYS "disk, vif, p9, exec"

struct reader;

/* Takes the reader's statement. Returns false after reporting why not. */
bool config_take_other_key(struct reader *reader);

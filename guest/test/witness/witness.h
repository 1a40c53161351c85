/*
 * The registers that guest/lib/state.h leaves out. Each is filled from a seed, and later checked.
 */
#pragma once

#include "guest/lib/state.h"

static inline u64 scramble(u64 number)
{
    return number * 0x9e3779b97f4a7c15;
}

/* extended.c. Filling comes after state_load(), and checking before state_check(). */
void extended_init(u64 xcr0);
void extended_fill(u64 seed);
void extended_check(u64 seed);

/* system.c. Only a PVH guest can reach these. */
void system_fill(u64 seed);
void system_check(void);

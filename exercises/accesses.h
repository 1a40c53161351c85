#pragma once

#include <stdbool.h>

/* Of the access that before_access() is told of. */
extern bool access_is_atomic;

/* Called before each access to shared memory by code that is compiled with -fsanitize=thread. */
void before_access(const volatile void *address);

/* Called where an x86 would let no later load pass the stores before. */
void full_fence(void);

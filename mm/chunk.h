/*
 * Machine memory is handed out in aligned chunks of 2 MiB, so that a domain's
 * window can map exactly what it owns, in large pages. Only the boot path and
 * the service thread allocate, never both at once, so there is no lock.
 */
#pragma once

#include "mm/hw.h"

#define CHUNK_SIZE   (2 * MIB)
#define CHUNK_FRAMES (CHUNK_SIZE / PAGE_SIZE)

typedef u32 chunk_t; /* 0, which holds frame 0 and is never handed out, ends a list */

/* A list of chunks that are freed together, and the unused rest of the one being carved up. */
struct arena {
    chunk_t chunks;
    u64 next, end;
};

/* Lasts for ever. Reachable only where all memory is mapped. */
extern struct arena system_arena;

extern u64 chunks_free; /* how many */

/* Makes a range of free RAM available. `frame_count` must be set. */
void chunks_add(u64 start, u64 end);
chunk_t chunk_after(chunk_t chunk);

/* Both give zeroed memory. The caller has made sure that there is enough. */
chunk_t arena_take_chunk(struct arena *arena);
void *arena_alloc(struct arena *arena, size_t size, size_t alignment);

void arena_free(struct arena *arena);

static inline void *arena_page(struct arena *arena)
{
    return arena_alloc(arena, PAGE_SIZE, PAGE_SIZE);
}

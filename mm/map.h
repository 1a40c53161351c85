/* The hypervisor's own page tables: the three parts of mm/layout.h. */
#pragma once

#include "mm/chunk.h"
#include "mm/space.h"

/* Maps everything, for the boot path and the service thread. */
extern pte_t *system_root;

/* Maps a range of pages; large ones where it can. Tables come from the arena. */
void map_range(pte_t *root, struct arena *arena, u64 address, u64 machine, u64 size, u64 flags);

/* The entry of the given level for an address, with the tables above it made as needed. */
pte_t *map_entry(pte_t *root, struct arena *arena, u64 address, unsigned level);

/* Gives a root entry pages for each CPU. */
void map_entry_pages(pte_t *root, struct arena *arena, unsigned cpu_count);

/* Backs the frame table and the M2P for a range of RAM; then fills holes up to `frame_count`. */
void map_frame_tables(u64 start, u64 end);
void map_frame_table_holes(void);

/* At boot only. The result is in the shared part: it must never hold a secret. */
void *shared_alloc(size_t size, size_t alignment);
void *shared_map_device(u64 machine);

/* The frame behind a page of the shared part. */
mfn_t shared_mfn(const void *pointer);

/* Fills space->slots from a root that has the domain's entry part, adding its window. */
void map_space(struct space *space, pte_t *root, struct arena *arena);

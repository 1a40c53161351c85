#include "mm/chunk.h"

#define CLEAR_STEP    (CHUNK_SIZE / 8) /* between preemption points */
#define WORDS_AT_ONCE 32

struct arena system_arena;
u64 chunks_free;

static chunk_t *links; /* by chunk: the next one in its list */
static chunk_t free_list;

_Static_assert(RAM_LIMIT / CHUNK_SIZE * sizeof(chunk_t) <= CHUNK_SIZE, "the links fit one chunk");

static void push(chunk_t *list, chunk_t chunk)
{
    links[chunk] = *list;
    *list = chunk;
}

void chunks_add(u64 start, u64 end)
{
    chunk_t first = ROUND_UP(MAX(start, 1), CHUNK_SIZE) / CHUNK_SIZE;

    for (chunk_t chunk = end / CHUNK_SIZE; chunk-- > first;) {
        if (links) {
            push(&free_list, chunk);
            chunks_free++;
        } else {
            system_arena.next = chunk * CHUNK_SIZE;
            system_arena.end = system_arena.next + CHUNK_SIZE;
            memset(hw_memory + system_arena.next, 0, CHUNK_SIZE);
            links = arena_alloc(&system_arena, frame_count / CHUNK_FRAMES * sizeof(chunk_t), 8);
        }
    }
}

chunk_t chunk_after(chunk_t chunk)
{
    return links[chunk];
}

/*
 * A virtual machine's memory starts as zeros, and its host must find a page for each that we write.
 */
static void clear(u64 *words)
{
    const u64 *end = words + CLEAR_STEP / sizeof(u64);

    for (u64 *line = words; line < end; line += WORDS_AT_ONCE) {
        u64 any = 0;

#pragma GCC unroll 32
        for (unsigned i = 0; i < WORDS_AT_ONCE; i++)
            any |= line[i];
        if (any) {
            memset(line, 0, (end - line) * sizeof(u64));
            return;
        }
    }
}

chunk_t arena_take_chunk(struct arena *arena)
{
    chunk_t chunk = free_list;

    ASSERT(links && chunk);
    free_list = links[chunk];
    chunks_free--;
    push(&arena->chunks, chunk);
    for (u64 done = 0; done < CHUNK_SIZE; done += CLEAR_STEP) {
        clear((u64 *)(hw_memory + chunk * CHUNK_SIZE + done));
        hw_preempt_point();
    }
    return chunk;
}

void *arena_alloc(struct arena *arena, size_t size, size_t alignment)
{
    u64 address = ROUND_UP(arena->next, alignment);

    ASSERT(size <= CHUNK_SIZE);
    if (address + size > arena->end) {
        address = arena_take_chunk(arena) * CHUNK_SIZE;
        arena->end = address + CHUNK_SIZE;
    }
    arena->next = address + size;
    return hw_memory + address;
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        chunk_t chunk = arena->chunks;
        arena->chunks = links[chunk];
        push(&free_list, chunk);
        chunks_free++;
        hw_preempt_point();
    }
    *arena = (struct arena){0};
}

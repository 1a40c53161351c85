#include "mm/map.h"
#include "mm/frame.h"

pte_t *system_root;

static u64 heap_next = SHARED_HEAP;

pte_t *map_entry(pte_t *root, struct arena *arena, u64 address, unsigned level)
{
    pte_t *entry = &root[table_index(address, 4)];

    /*
     * Ring 3 is barred from the top, so that no single wrong leaf can let it in. The lower
     * addresses may be a nested table's, and in EPT the accessed bit's place is reserved.
     */
    u64 flags = PTE_TABLE & ~(table_index(address, 4) > SLOT_M2P ? PTE_USER : PTE_ACCESSED);

    for (unsigned at = 4; at > level; at--) {
        if (!*entry)
            *entry = pte_make(window_mfn(arena_page(arena)), flags);
        ASSERT(!(*entry & PTE_LARGE));
        entry = (pte_t *)window_of(pte_mfn(*entry)) + table_index(address, at - 1);
    }
    return entry;
}

void map_range(pte_t *root, struct arena *arena, u64 address, u64 machine, u64 size, u64 flags)
{
    for (u64 end = address + size; address < end;) {
        bool large = (address | machine) % CHUNK_SIZE == 0 && end - address >= CHUNK_SIZE;
        u64 step = large ? CHUNK_SIZE : PAGE_SIZE;

        *map_entry(root, arena, address, large ? 2 : 1) = machine | flags | (large ? PTE_LARGE : 0);
        address += step;
        machine += step;
    }
}

void map_entry_pages(pte_t *root, struct arena *arena, unsigned cpu_count)
{
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        mfn_t mfn = window_mfn(arena_alloc(arena, ENTRY_SIZE, PAGE_SIZE));
        map_range(root, arena, ENTRY_END(cpu) - ENTRY_SIZE, mfn << PAGE_SHIFT, ENTRY_SIZE,
                  PTE_READ_WRITE);
    }
}

static pte_t *system_entry(u64 address)
{
    return map_entry(system_root, &system_arena, address, 1);
}

/* Puts fresh pages behind those parts of a range of the shared part that have none. */
static void back(u64 start, u64 end)
{
    for (u64 page = ROUND_DOWN(start, PAGE_SIZE); page < end; page += PAGE_SIZE)
        if (!*system_entry(page))
            *system_entry(page) =
                pte_make(window_mfn(arena_page(&system_arena)), PTE_READ_WRITE | PTE_GLOBAL);
}

void map_frame_tables(u64 start, u64 end)
{
    mfn_t first = start >> PAGE_SHIFT, last = end >> PAGE_SHIFT;

    back((u64)&hw_frames[first], (u64)&hw_frames[last]);
    back(M2P_WRITABLE + first * sizeof(u64), M2P_WRITABLE + last * sizeof(u64));
    for (u64 at = ROUND_DOWN(first * sizeof(u64), PAGE_SIZE); at < last * sizeof(u64);
         at += PAGE_SIZE)
        *system_entry(M2P_START + at) =
            pte_make(pte_mfn(*system_entry(M2P_WRITABLE + at)), PTE_READ_ONLY | PTE_USER);
}

/* Frames that are not RAM all share one page, which says that nobody owns them. */
void map_frame_table_holes(void)
{
    pte_t nobody = pte_make(window_mfn(arena_page(&system_arena)), PTE_READ_ONLY);

    for (u64 page = FRAME_TABLE; page < (u64)&hw_frames[frame_count]; page += PAGE_SIZE)
        if (!*system_entry(page))
            *system_entry(page) = nobody;
}

void *shared_alloc(size_t size, size_t alignment)
{
    u64 start = ROUND_UP(heap_next, alignment);

    heap_next = start + size;
    back(start, heap_next);
    return (void *)start;
}

void *shared_map_device(u64 machine)
{
    u64 page = ROUND_UP(heap_next, PAGE_SIZE);

    heap_next = page + PAGE_SIZE;
    *system_entry(page) = machine | PTE_READ_WRITE | PTE_UNCACHED | PTE_GLOBAL;
    return (void *)page;
}

mfn_t shared_mfn(const void *pointer)
{
    return pte_mfn(*system_entry((u64)pointer));
}

static void map_own_window(pte_t *root, struct arena *arena)
{
    /* The window's tables may themselves take a new chunk, which joins the list at its head. */
    for (chunk_t done = 0; done != arena->chunks;) {
        chunk_t head = arena->chunks;
        for (chunk_t chunk = head; chunk != done; chunk = chunk_after(chunk)) {
            map_range(root, arena, WINDOW + chunk * CHUNK_SIZE, chunk * CHUNK_SIZE, CHUNK_SIZE,
                      PTE_READ_WRITE);
            hw_preempt_point();
        }
        done = head;
    }
}

void map_space(struct space *space, pte_t *root, struct arena *arena)
{
    root[SLOT_M2P] = system_root[SLOT_M2P];
    root[SLOT_SHARED] = system_root[SLOT_SHARED];
    if (space->isolation.maps_all)
        memcpy(root + SLOT_WINDOW, system_root + SLOT_WINDOW, WINDOW_SLOTS * sizeof(pte_t));
    else
        map_own_window(root, arena);
    memcpy(space->slots, root + SLOT_M2P, sizeof(space->slots));
}

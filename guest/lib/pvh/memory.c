/* A PVH guest's memory: a page's number is its frame, and the tables are the guest's to write. */
#include "guest/lib/guest.h"

static u8 *unused; /* no page from here on has been handed out */

static void *page_numbered(u64 number)
{
    return memory_start + number * PAGE_SIZE;
}

static i64 write_entry(u64 *entry, u64 value)
{
    WRITE_ONCE(*entry, value);
    return 0;
}

/* Both modes run on one root, whose upper half is the kernel's alone. */
static void link_table(u64 *entry, u64 *table)
{
    bool upper =
        entry >= kernel_root() + TABLE_ENTRIES / 2 && entry < kernel_root() + TABLE_ENTRIES;

    write_entry(entry, entry_for(table, upper ? PTE_DATA : PTE_TABLE));
}

/* As in a PV guest, an L1 entry cannot hide a page from user mode. */
static i64 set_mapping(void *address, u64 entry)
{
    u64 *slot = table_walk(kernel_root(), address, 1);
    u64 value = entry & PTE_PRESENT ? entry | PTE_USER : entry;
    u64 old = __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST);

    if (old & PTE_PRESENT && (old ^ value) & ~(PTE_ACCESSED | PTE_DIRTY))
        flush_everywhere();
    return 0;
}

static bool is_ram(const void *page)
{
    const struct pvh_range *ranges = (const void *)(memory_start + pvh_start_info->ranges);

    for (unsigned i = 0; i < pvh_start_info->range_count; i++)
        if (page_number(page) * PAGE_SIZE - ranges[i].address < ranges[i].size)
            return ranges[i].type == RANGE_RAM;
    return false;
}

static void *take_unused(void)
{
    while (page_number(unused) < usable_pages()) {
        unused += PAGE_SIZE;
        if (is_ram(unused - PAGE_SIZE))
            return unused - PAGE_SIZE;
    }
    return NULL;
}

/* It is too early for page_alloc(), which may print. */
static u64 *add_table(u64 *entry)
{
    u64 *table = take_unused();

    if (!table)
        shutdown(SHUTDOWN_CRASH);
    *entry = entry_for(table, PTE_TABLE);
    return memset(table, 0, PAGE_SIZE);
}

/* Returns a root that maps all usable pages one by one, and nothing else. */
u64 *pvh_memory_init(void *first_unused)
{
    static u64 root[TABLE_ENTRIES] ALIGNED(PAGE_SIZE);

    memory_kind = (struct memory_kind){
        .mfn_of = page_number,
        .page_at = page_numbered,
        .table_write = write_entry,
        .take_unused = take_unused,
        .link_table = link_table,
        .set_mapping = set_mapping,
    };
    unused = first_unused;

    u64 *l2 = add_table(&add_table(&root[0])[table_index(memory_start, 3)]);
    for (u64 first = 0; first < usable_pages(); first += TABLE_ENTRIES) {
        u64 *l1 = add_table(&l2[first / TABLE_ENTRIES]);

        for (u64 i = 0; i < TABLE_ENTRIES && first + i < usable_pages(); i++)
            l1[i] = (first + i) << PAGE_SHIFT | PTE_DATA | PTE_USER;
    }
    return root;
}

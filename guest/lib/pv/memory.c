/* A PV guest's memory: its tables hold machine frames, and only the hypervisor writes to them. */
#include "guest/lib/guest.h"

static u8 *unused;   /* no page from here on has been handed out */
static u8 *unmapped; /* at the start of an L1's range */

static u64 look_up_frame(const void *address)
{
    ASSERT(page_number(address) < start_info->page_count);
    return ((const u64 *)start_info->p2m)[page_number(address)];
}

static void *look_up_page(u64 mfn)
{
    return memory_start + ((const u64 *)M2P_START)[mfn] * PAGE_SIZE;
}

static i64 write_entry(u64 *entry, u64 value)
{
    return mmu_update(machine_address(entry) | MMU_WRITE, value);
}

static void link_table(u64 *entry, u64 *table)
{
    MUST(page_make_read_only(table));
    MUST(write_entry(entry, entry_for(table, PTE_TABLE)));
}

static i64 set_mapping(void *address, u64 entry)
{
    return hypercall(HC_UPDATE_VA_MAPPING, address, entry, VA_INVLPG | VA_ALL_VCPUS);
}

/* Spends a page on the L1 that maps the next 2 MiB. */
static void map_more(u64 *l1)
{
    u64 *slot = table_walk(kernel_root(), unmapped, 2);

    for (unsigned i = 0; i < TABLE_ENTRIES; i++, unmapped += PAGE_SIZE)
        l1[i] = page_number(unmapped) < usable_pages() ? entry_for(unmapped, PTE_DATA) : 0;
    link_table(slot, l1);
}

static void *take_unused(void)
{
    if (unused + PAGE_SIZE == unmapped && page_number(unmapped) < usable_pages()) {
        map_more((u64 *)unused);
        unused += PAGE_SIZE;
    }
    if (page_number(unused) >= usable_pages())
        return NULL;
    unused += PAGE_SIZE;
    return unused - PAGE_SIZE;
}

void pv_memory_init(void)
{
    memory_kind = (struct memory_kind){
        .mfn_of = look_up_frame,
        .page_at = look_up_page,
        .table_write = write_entry,
        .take_unused = take_unused,
        .link_table = link_table,
        .set_mapping = set_mapping,
    };

    /* The first page tables and one page of stack are the last things that the builder placed. */
    unused = (u8 *)start_info->table_base + (start_info->table_count + 1) * PAGE_SIZE;
    unmapped = memory_start;
    while (page_number(unmapped) < usable_pages() &&
           *table_walk(kernel_root(), unmapped, 2) & PTE_PRESENT)
        unmapped += TABLE_ENTRIES * PAGE_SIZE;
}

i64 table_pin(u64 *table, unsigned level)
{
    MUST(page_make_read_only(table));
    return mmuext(MMUEXT_PIN_L1 + level - 1, mfn_of(table), 0);
}

i64 table_unpin(u64 *table)
{
    return mmuext(MMUEXT_UNPIN, mfn_of(table), 0);
}

u64 *user_root(void)
{
    static struct lock lock;
    static u64 *root;

    lock_take(&lock);
    if (!root) {
        root = page_alloc();
        root[0] = kernel_root()[0];
        MUST(table_pin(root, 4));
    }
    lock_release(&lock);
    return root;
}

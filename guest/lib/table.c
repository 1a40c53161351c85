#include "guest/lib/guest.h"

u64 *kernel_root(void)
{
    return (u64 *)start_info->table_base;
}

u64 *table_walk(u64 *root, const void *address, unsigned level)
{
    u64 *table = root;

    for (unsigned above = 4; above > level; above--) {
        u64 *entry = &table[table_index(address, above)];
        if (!(*entry & PTE_PRESENT))
            memory_kind.link_table(entry, page_alloc());
        table = page_at((*entry & PTE_FRAME) >> PAGE_SHIFT);
    }
    return &table[table_index(address, level)];
}

i64 map(void *address, u64 entry)
{
    table_walk(kernel_root(), address, 1);
    return memory_kind.set_mapping(address, entry);
}

i64 unmap(void *address)
{
    return map(address, 0);
}

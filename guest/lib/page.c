#include "guest/lib/guest.h"

static struct lock lock;
static void *free_list;

u64 usable_pages(void)
{
    return MIN(start_info->page_count, GIB / PAGE_SIZE);
}

u64 machine_address(const void *address)
{
    return mfn_of(address) << PAGE_SHIFT | (u64)address % PAGE_SIZE;
}

i64 page_make_read_only(void *page)
{
    return memory_kind.set_mapping(page, entry_for(page, PTE_PRESENT));
}

i64 page_make_writable(void *page)
{
    return memory_kind.set_mapping(page, entry_for(page, PTE_DATA));
}

void *page_alloc(void)
{
    lock_take(&lock);
    void *page = free_list;
    if (page)
        free_list = *(void **)page;
    else
        page = memory_kind.take_unused();
    lock_release(&lock);
    if (!page)
        panic("out of memory after %lu MiB", usable_pages() * PAGE_SIZE / MIB);
    return memset(page, 0, PAGE_SIZE);
}

void page_free(void *page)
{
    MUST(page_make_writable(page));
    lock_take(&lock);
    *(void **)page = free_list;
    free_list = page;
    lock_release(&lock);
}

/* The guest's memory. Page N is mapped at memory_start + N * PAGE_SIZE, from its first use on. */
#pragma once

#include "guest/lib/kind.h"

extern u8 memory_start[];

/* A zeroed, writable page. Running out is a panic. */
void *page_alloc(void);
/* Makes the page writable again, so it must no longer be a page table or a descriptor table. */
void page_free(void *page);

/* Change the page's own mapping, and flush it on every vCPU. */
i64 page_make_read_only(void *page);
i64 page_make_writable(void *page);

static inline u64 page_number(const void *address)
{
    return ((u64)address - (u64)memory_start) >> PAGE_SHIFT;
}

/* The frame that page tables and hypercalls name. In a PVH guest, that is the page's number. */
static inline u64 mfn_of(const void *address)
{
    return memory_kind.mfn_of(address);
}

static inline void *page_at(u64 mfn)
{
    return memory_kind.page_at(mfn);
}

u64 machine_address(const void *address);

/* The pages that one L2 can map, which is as many as the library uses. */
u64 usable_pages(void);

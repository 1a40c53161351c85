/* Page tables. Levels count from 1, the tables that map pages, to 4, the roots. */
#pragma once

#include "guest/lib/page.h"

#define TABLE_ENTRIES 512

#define PTE_PRESENT       BIT(0)
#define PTE_WRITABLE      BIT(1)
#define PTE_USER          BIT(2)
#define PTE_WRITE_THROUGH BIT(3)
#define PTE_UNCACHED      BIT(4)
#define PTE_ACCESSED      BIT(5)
#define PTE_DIRTY         BIT(6)
#define PTE_LARGE         BIT(7) /* in an L1, the PAT bit */
#define PTE_GLOBAL        BIT(8)
#define PTE_NO_EXECUTE    BIT(63)
#define PTE_FRAME         0x000ffffffffff000UL
#define PTE_DATA          (PTE_PRESENT | PTE_WRITABLE)
#define PTE_TABLE         (PTE_PRESENT | PTE_WRITABLE | PTE_USER)

/* Addresses that are free for map(). User mode sees the first area and not the second. */
#define SHARED_AREA ((u8 *)0x10000000UL)
#define KERNEL_AREA ((u8 *)0xffffc00000000000UL)

static inline u64 entry_for(const void *page, u64 flags)
{
    return mfn_of(page) << PAGE_SHIFT | flags;
}

static inline unsigned table_index(const void *address, unsigned level)
{
    return ((u64)address >> (PAGE_SHIFT + 9 * (level - 1))) % TABLE_ENTRIES;
}

/* The L4 that the guest started on. */
u64 *kernel_root(void);

/* The entry at that level for an address. Adds missing tables above it: one vCPU at a time. */
u64 *table_walk(u64 *root, const void *address, unsigned level);

static inline i64 table_write(u64 *entry, u64 value)
{
    return memory_kind.table_write(entry, value);
}

/* Set the kernel root's L1 entry for an address, and flush it on every vCPU. */
i64 map(void *address, u64 entry);
i64 unmap(void *address);

/*
 * Where things lie in a new guest's memory. All are page numbers, in this order,
 * after the kernel. For a PV guest, pages 0 to mapped - 1 are mapped at the kernel's
 * virtual base, by one L4, one L3, one L2 and mapped / 512 L1 tables. A PVH guest
 * has no P2M, tables or stack: those pages are free, and the three before them move up.
 */
#pragma once

#include "kernel/config/config.h"
#include "kernel/config/elf.h"

struct start_layout {
    u64 ramdisk;
    u64 p2m; /* one machine frame number for each page of the guest */
    u64 start_info;
    u64 store; /* only a guest that has devices has this page */
    u64 console;
    u64 tables, table_count; /* L4, L3, L2, then the L1s */
    u64 stack;               /* one page */
    u64 mapped;              /* past 512 KiB to spare, rounded up to 4 MiB */
};

struct plan {
    struct elf_kernel kernel;
    struct start_layout layout;
    bool has_store;
    bool lacks_memory; /* and nothing else; the layout is then for the least that would do */
    char error[256];
};

/*
 * Fills in the layout from the kernel. Returns NULL, or the cause and the remedy if it does not
 * fit in `memory` bytes or within one L2 table.
 */
const char *plan_layout(struct plan *plan, u64 ramdisk_size, u64 memory);

/* Reads the kernel first, which may fail in the same way. */
const char *plan_make(struct plan *plan, const struct guest_config *guest, const u8 *file, u64 size,
                      u64 ramdisk_size);

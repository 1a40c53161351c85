/* Descriptor tables of one page. The format is in Intel's SDM, volume 3, section 3.4.5. */
#pragma once

#include "guest/lib/check.h"
#include "guest/lib/hypercall.h"
#include "guest/lib/page.h"

#define DESCRIPTORS_PER_PAGE (PAGE_SIZE / sizeof(u64))

#define SEGMENT_DPL     (3UL << 45)
#define SEGMENT_PRESENT BIT(47)
/* Flat, present and accessed, with DPL 3. */
#define SEGMENT_DATA   0x00cff3000000ffffUL
#define SEGMENT_CODE32 0x00cffb000000ffffUL
#define SEGMENT_CODE64 0x00affb000000ffffUL

#define GDT_SELECTOR(index) ((index) << 3 | 3)
#define LDT_SELECTOR(index) ((index) << 3 | 7)

static inline u64 segment_based(u64 descriptor, u64 base)
{
    return descriptor | (base & 0xffffff) << 16 | (base >> 24) << 56;
}

/* The rest is for PV guests. These two make the page read-only and load it on this vCPU. */
static inline i64 gdt_load(u64 *page)
{
    u64 mfn = mfn_of(page);

    MUST(page_make_read_only(page));
    return hypercall(HC_SET_GDT, &mfn, DESCRIPTORS_PER_PAGE);
}

static inline i64 ldt_load(u64 *page)
{
    MUST(page_make_read_only(page));
    return mmuext(MMUEXT_SET_LDT, (u64)page, DESCRIPTORS_PER_PAGE);
}

static inline i64 descriptor_write(u64 *slot, u64 descriptor)
{
    return hypercall(HC_UPDATE_DESCRIPTOR, machine_address(slot), descriptor);
}

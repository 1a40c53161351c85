/*
 * A guest's pointer must never lead us out of its own memory. Its page tables may say anything,
 * and its other vCPUs may change them during a walk. So each entry is read once, and every address,
 * of a table or of a page, goes through domain_memory(), which knows only the domain's pages.
 *
 * The paging modes are those of Intel SDM volume 3, chapter 4. Reserved bits are not checked and
 * accessed bits are not set: a guest that relies on either misleads only itself.
 */
#include "kernel/pvh/access.h"

#define LONG_MODE_LEVELS 4

/* With PAE paging, CR3 names four entries, and each of those a page directory for a GiB. */
#define PAE_CR3_ADDRESS     0xffffffe0
#define PAE_DIRECTORY_LEVEL 2

/* 32-bit paging has two levels, with entries of four bytes. */
#define ENTRIES_32_BIT (PAGE_SIZE / sizeof(u32))

/* `pte` names a table of the given level. Every entry on the way must have the `needed` bits. */
static u8 *walk(const struct domain *domain, pte_t pte, unsigned level, u64 address, pte_t needed)
{
    for (;; level--) {
        const pte_t *table = domain_memory(domain, pte & PTE_ADDRESS);
        u64 span = table_span(level);

        pte = table ? READ_ONCE(table[table_index(address, level)]) : 0;
        if ((pte & needed) != needed)
            return NULL;
        if (level == 1 || (pte & PTE_LARGE))
            return domain_memory(domain, (pte & PTE_ADDRESS & -span) + address % span);
    }
}

static u8 *walk_pae(const struct pvh_vcpu *pvh, u32 address, pte_t needed)
{
    const pte_t *root = domain_memory(pvh->vcpu->domain, pvh->cr3 & PAE_CR3_ADDRESS);
    pte_t pte = root ? READ_ONCE(root[address / GIB]) : 0;

    if (!(pte & PTE_PRESENT))
        return NULL;
    return walk(pvh->vcpu->domain, pte, PAE_DIRECTORY_LEVEL, address, needed);
}

static u8 *walk_32_bit(const struct pvh_vcpu *pvh, u32 address, pte_t needed)
{
    u32 pte = pvh->cr3;

    for (u64 span = ENTRIES_32_BIT * PAGE_SIZE;; span /= ENTRIES_32_BIT) {
        const u32 *table = domain_memory(pvh->vcpu->domain, pte & PTE_ADDRESS);

        pte = table ? READ_ONCE(table[address / span % ENTRIES_32_BIT]) : 0;
        if ((pte & needed) != needed)
            return NULL;
        if (span == PAGE_SIZE || ((pte & PTE_LARGE) && (pvh->cr4 & CR4_PSE)))
            return domain_memory(pvh->vcpu->domain, (pte & -span) + address % span);
    }
}

static NOINLINE u8 *translate_32_bit(const struct pvh_vcpu *pvh, u32 address, pte_t needed)
{
    if (!(pvh->cr0 & CR0_PG))
        return domain_memory(pvh->vcpu->domain, address);
    return pvh->cr4 & CR4_PAE ? walk_pae(pvh, address, needed) : walk_32_bit(pvh, address, needed);
}

static inline u8 *translate(const struct pvh_vcpu *pvh, u64 address, pte_t needed)
{
    if (unlikely(!(pvh->efer & EFER_LMA)))
        return translate_32_bit(pvh, address, needed);
    if (!is_canonical(address))
        return NULL;
    return walk(pvh->vcpu->domain, pvh->cr3, LONG_MODE_LEVELS, address, needed);
}

bool pvh_fetch(const struct pvh_vcpu *pvh, u64 address, u8 *byte)
{
    const u8 *place = translate(pvh, address, PTE_PRESENT);

    if (place)
        *byte = READ_ONCE(*place);
    return place;
}

/* Each page is looked up by itself, since its neighbour may lie anywhere. */
static bool copy(u8 *ours, u64 address, size_t size, bool out)
{
    const struct pvh_vcpu *pvh = CONTEXT_OF(this_cpu()->current);

    for (size_t done = 0, step; done < size; done += step) {
        u8 *theirs = translate(pvh, address + done, out ? PTE_PRESENT | PTE_WRITE : PTE_PRESENT);

        if (!theirs)
            return false;
        step = MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE);
        memcpy(out ? theirs : ours + done, out ? ours + done : theirs, step);
    }
    return true;
}

bool pvh_copy_in(void *to, u64 from, size_t size)
{
    return copy(to, from, size, false);
}

bool pvh_copy_out(u64 to, const void *from, size_t size)
{
    return copy((u8 *)from, to, size, true);
}

bool pvh_write_physical(const struct domain *domain, u64 address, const void *bytes, size_t size)
{
    void *place = domain_memory(domain, address);

    if (!place || address % PAGE_SIZE + size > PAGE_SIZE)
        return false;
    memcpy(place, bytes, size);
    return true;
}

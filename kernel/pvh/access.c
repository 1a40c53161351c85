/*
 * Following a PVH guest's pointers, through its own four-level tables. They may say anything
 * and change at any time, but domain_memory() leads only to the domain's pages.
 */
#include "kernel/pvh/pvh.h"

static u8 *translate(u64 address, pte_t needed)
{
    const struct vcpu *self = CONTAINER_OF(this_cpu()->current, struct vcpu, thread);
    const struct pvh_vcpu *pvh = self->context;
    pte_t pte = pvh->cr3;

    if (!(pvh->efer & EFER_LMA) || !is_canonical(address))
        return NULL;
    for (unsigned level = 4;; level--) {
        const pte_t *table = domain_memory(self->domain, pte & PTE_ADDRESS);
        u64 span = table_span(level);

        pte = table ? READ_ONCE(table[table_index(address, level)]) : 0;
        if ((pte & needed) != needed)
            return NULL;
        if (level == 1 || (pte & PTE_LARGE))
            return domain_memory(self->domain, (pte & PTE_ADDRESS & -span) + address % span);
    }
}

static bool copy(u8 *ours, u64 address, size_t size, bool out)
{
    for (size_t done = 0, step; done < size; done += step) {
        u8 *theirs = translate(address + done, out ? PTE_PRESENT | PTE_WRITE : PTE_PRESENT);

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

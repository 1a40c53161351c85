#include "kernel/pvh/access.h"
#include "kernel/pvh/backend.h"

enum { HC_DIRTY_LOG = 121 };

/* The page must be one of the guest's. */
static pte_t *nested_leaf(const struct pvh_vcpu *pvh, u64 page)
{
    pte_t *table = pvh->machine->nested_root;

    for (unsigned level = 4;; level--) {
        pte_t *entry = &table[table_index(page * PAGE_SIZE, level)];

        if (level == 1 || (*entry & PTE_LARGE))
            return entry;
        table = window_of(pte_mfn(*entry));
    }
}

static long report_dirty(struct pvh_vcpu *pvh, u64 bitmap)
{
    u64 pages = pvh->vcpu->domain->pages;
    long count = 0;

    for (u64 first = 0; first < pages; first += CHUNK_FRAMES) {
        u64 batch = MIN(pages - first, CHUNK_FRAMES);
        u8 bits[CHUNK_FRAMES / 8] = {0};

        for (u64 i = 0; i < batch; i++) {
            bool is_dirty = *nested_leaf(pvh, first + i) & PTE_WRITE;

            bits[i / 8] |= is_dirty << i % 8;
            count += is_dirty;
        }
        if (!pvh_copy_out(bitmap + first / 8, bits, ROUND_UP(batch, 8) / 8))
            return -E_FAULT;
        hw_preempt_point();
    }
    return count;
}

static void protect_ram(struct pvh_vcpu *pvh)
{
    for (u64 page = 0; page < pvh->vcpu->domain->pages; page++) {
        *nested_leaf(pvh, page) &= ~PTE_WRITE;
        if (page % CHUNK_FRAMES == 0)
            hw_preempt_point();
    }
}

static void start_round(struct pvh_vcpu *pvh)
{
    protect_ram(pvh);
    pvh_backend->flush(pvh);
}

static long take_log(struct pvh_vcpu *pvh, u64 bitmap)
{
    long count = report_dirty(pvh, bitmap);

    if (count >= 0)
        start_round(pvh);
    return count;
}

static long dirty_log(struct pvh_vcpu *pvh, u64 bitmap, u64 size)
{
    if (pvh->vcpu->domain->vcpu_count > 1)
        return -E_BUSY;
    if (size < ROUND_UP(pvh->vcpu->domain->pages, 8) / 8)
        return -E_INVAL;
    return take_log(pvh, bitmap);
}

/* A student puts the test of the number beside the call of the interface. */
long pvh_hypercall(struct pvh_vcpu *pvh)
{
    if (pvh->registers.rax == HC_DIRTY_LOG && pvh_in_kernel(pvh))
        return dirty_log(pvh, pvh->registers.rdi, pvh->registers.rsi);
    return shipped_pvh_hypercall(pvh);
}

/* The fault has dropped the old translation, so a right that is gained needs no flush. */
void pvh_nested_fault(struct pvh_vcpu *pvh, u64 address)
{
    if (address / PAGE_SIZE < pvh->vcpu->domain->pages)
        *nested_leaf(pvh, address / PAGE_SIZE) |= PTE_WRITE;
    else
        shipped_pvh_nested_fault(pvh, address);
}

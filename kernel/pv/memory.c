/* The hypercalls on memory and page tables. They read the guest's requests; mm/ judges them. */
#include "kernel/domain/queries.h"
#include "kernel/pv/access.h"
#include "mm/frame.h"
#include "mm/table.h"

#define BATCH_STEP  32  /* requests between two preemption points */
#define TINY_BATCH  3   /* needs none, however a multicall repeats it */
#define MMU_COMMAND 3UL /* the low bits of an update's address */

static NOINLINE int update_m2p(const struct mmu *mmu, struct mmu_update request)
{
    mfn_t mfn = request.address >> PAGE_SHIFT;

    if ((request.address & MMU_COMMAND) != MMU_WRITE_M2P)
        return -E_NOSYS;
    if (!frame_owned(mmu->space, mfn))
        return -E_PERM;
    ((u64 *)M2P_WRITABLE)[mfn] = request.value;
    return 0;
}

static inline int update(struct mmu *mmu, u64 place)
{
    struct mmu_update request;

    if (!READ_START(request.address, request.value, place, sizeof(request)))
        return -E_FAULT;

    u64 command = request.address & MMU_COMMAND;
    if (likely(command == MMU_WRITE_KEEP_AD))
        return table_update(mmu, request.address - command, request.value,
                            PTE_ACCESSED | PTE_DIRTY);
    if (command == MMU_WRITE)
        return table_update(mmu, request.address, request.value, 0);
    return update_m2p(mmu, request);
}

static void flush(struct pv_vcpu *pv, u64 vcpus, bool one_page, u64 address)
{
    u64 page = ROUND_DOWN(address, PAGE_SIZE);

    if (!one_page) {
        pv->flush_vcpus &= ~vcpus;
        tlb_flush(pv_mmu(pv), vcpus, RANGE_ALL);
    } else if (vcpus == pv->flush_vcpus && page == pv->flush.start + pv->flush.pages * PAGE_SIZE) {
        pv->flush.pages++;
    } else if (vcpus == pv->flush_vcpus && page == pv->flush.start - PAGE_SIZE) {
        pv->flush = (struct flush_range){page, pv->flush.pages + 1};
    } else {
        pv_finish_flush(pv);
        pv->flush_vcpus = vcpus;
        pv->flush = (struct flush_range){page, 1};
    }
}

/* A bitmap of vCPUs is as long as the domain needs, so it may end right before a hole. */
static long flush_some(struct pv_vcpu *pv, u64 bitmap, bool one_page, u64 address)
{
    u64 vcpus = 0;

    if (!pv_copy_in(&vcpus, bitmap, (pv->vcpu->domain->vcpu_count + 7) / 8))
        return -E_FAULT;
    flush(pv, vcpus, one_page, address);
    return 0;
}

long pv_set_kernel_root(struct pv_vcpu *pv, mfn_t root)
{
    return root ? mmu_set_root(pv_mmu(pv), pv_mmu(pv), MODE_KERNEL, root) : -E_INVAL;
}

/* Only a frame that the guest could map writable may be written for it. */
static NOINLINE int fill_frame(struct mmu *mmu, struct mmuext_op op)
{
    if (op.command == MMUEXT_COPY_PAGE && !frame_owned(mmu->space, op.extra))
        return -E_PERM;

    int error = frame_get(mmu, op.target, FRAME_DATA);
    if (error)
        return error;
    if (op.command == MMUEXT_COPY_PAGE)
        memmove(window_of(op.target), window_of(op.extra), PAGE_SIZE);
    else
        memset(window_of(op.target), 0, PAGE_SIZE);
    frame_put(mmu->space, op.target);
    hw_preempt_point();
    return 0;
}

static ALWAYS_INLINE int extended(struct pv_vcpu *pv, u64 place)
{
    struct mmu *mmu = pv_mmu(pv);
    struct mmuext_op op;

    if (!READ_ON(op, place))
        return -E_FAULT;

    bool one_page = op.command & 1; /* each flush is followed by its INVLPG */
    switch (op.command) {
    case MMUEXT_PIN_L1:
    case MMUEXT_PIN_L2:
    case MMUEXT_PIN_L3:
    case MMUEXT_PIN_L4:
        return frame_pin(mmu, op.target, FRAME_L1 + op.command - MMUEXT_PIN_L1);
    case MMUEXT_UNPIN:
        return frame_unpin(mmu->space, op.target);
    case MMUEXT_KERNEL_ROOT:
        return pv_set_kernel_root(pv, op.target);
    case MMUEXT_USER_ROOT:
        return mmu_set_root(mmu, mmu, MODE_USER, op.target);
    case MMUEXT_FLUSH_LOCAL:
    case MMUEXT_INVLPG_LOCAL:
        flush(pv, BIT(mmu->index), one_page, op.target);
        return 0;
    case MMUEXT_FLUSH_MULTI:
    case MMUEXT_INVLPG_MULTI:
        return flush_some(pv, op.extra, one_page, op.target);
    case MMUEXT_FLUSH_ALL:
    case MMUEXT_INVLPG_ALL:
        flush(pv, ALL_VCPUS, one_page, op.target);
        return 0;
    case MMUEXT_SET_LDT:
        return pv_set_ldt(pv, pv, op.target, (u32)op.extra);
    case MMUEXT_CLEAR_PAGE:
    case MMUEXT_COPY_PAGE:
        return fill_frame(mmu, op);
    default:
        return -E_NOSYS;
    }
}

/* Both batches: requests are of the second kind if `ext`. The list is read upwards. */
static ALWAYS_INLINE long batch(struct pv_vcpu *pv, bool ext, u64 list, u32 count, u64 done_pointer)
{
    struct vcpu *self = pv->vcpu;
    int error = 0;
    u32 done = 0;

    if (unlikely(is_reserved(list)) && count) {
        error = -E_FAULT;
        count = 0;
    }
    domain_lock(self);
    for (; done < count; list += ext ? sizeof(struct mmuext_op) : sizeof(struct mmu_update)) {
        error = ext ? extended(pv, list) : update(&self->thread.mmu, list);
        if (unlikely(error) || (unlikely(++done % BATCH_STEP == 0) && !vcpu_preempt_point(self)))
            break;
    }
    domain_unlock(self);
    if (done > TINY_BATCH && done < BATCH_STEP)
        hw_preempt_point();
    if (unlikely(done_pointer) && !pv_copy_out(done_pointer, &(u32){done}, sizeof(done)) && !error)
        return -E_FAULT;
    return error;
}

long pv_mmu_update(struct pv_vcpu *pv, u64 list, u32 count, u64 done, u16 domain)
{
    return domain == DOMID_SELF ? batch(pv, false, list, count, done) : -E_SRCH;
}

long pv_mmuext_op(struct pv_vcpu *pv, u64 list, u32 count, u64 done, u16 domain)
{
    return domain == DOMID_SELF ? batch(pv, true, list, count, done) : -E_SRCH;
}

/* Most of Linux's lists have one request, and want no count of those done. */
static inline bool is_single(const struct registers *r)
{
    return likely((u32)r->rsi == 1) && likely(!r->rdx) && likely((u16)r->r10 == DOMID_SELF);
}

static NOINLINE long any_mmu_update(struct pv_vcpu *pv)
{
    const struct registers *r = &pv->registers;

    return pv_mmu_update(pv, r->rdi, r->rsi, r->rdx, r->r10);
}

long pv_short_mmu_update(struct pv_vcpu *pv)
{
    struct vcpu *self = pv->vcpu;
    struct mutex *lock = &self->domain->lock;
    u64 address, value;

    if (!is_single(&pv->registers) ||
        !GUEST_READ_START(address, value, pv->registers.rdi, sizeof(struct mmu_update)) ||
        unlikely(address & MMU_COMMAND) || unlikely(!mutex_try_lock(lock, &self->thread)))
        return any_mmu_update(pv);

    long error = table_update(&self->thread.mmu, address, value, 0);
    domain_unlock(self);
    return error;
}

static NOINLINE long any_mmuext_op(struct pv_vcpu *pv)
{
    const struct registers *r = &pv->registers;
    long error = pv_mmuext_op(pv, r->rdi, r->rsi, r->rdx, r->r10);

    pv_finish_flush(pv);
    return error;
}

/* A flush of one page on the caller's CPU needs no lock. */
long pv_short_mmuext_op(struct pv_vcpu *pv)
{
    u64 command, address;

    if (!is_single(&pv->registers) ||
        !GUEST_READ_START(command, address, pv->registers.rdi, sizeof(struct mmuext_op)) ||
        unlikely((u32)command != MMUEXT_INVLPG_LOCAL) || !tlb_flush_own_page(pv_mmu(pv), address))
        return any_mmuext_op(pv);
    return 0;
}

long pv_update_va_mapping(struct pv_vcpu *pv, u64 address, pte_t value, u64 flags)
{
    struct mmu *mmu = pv_mmu(pv);
    u64 kind = flags & VA_FLUSH_KIND, whom = flags & ~(u64)VA_FLUSH_KIND;

    domain_lock(pv->vcpu);
    pte_t *entry = table_walk(mmu->root[MODE_KERNEL], address);
    long error = entry ? table_set_l1(mmu, entry, value) : -E_INVAL;
    domain_unlock(pv->vcpu);
    if (error || (kind != VA_FLUSH && kind != VA_INVLPG))
        return error;
    if (whom && whom != VA_ALL_VCPUS)
        return flush_some(pv, whom, kind == VA_INVLPG, address);
    flush(pv, whom ? ALL_VCPUS : BIT(mmu->index), kind == VA_INVLPG, address);
    return 0;
}

long pv_memory_op(struct pv_vcpu *pv, u32 command, u64 argument)
{
    const struct e820_range ram = {0, pv->vcpu->domain->pages * PAGE_SIZE, RANGE_RAM};
    const struct m2p_place m2p = {M2P_START, M2P_START + frame_count * sizeof(u64),
                                  frame_count - 1};
    struct map_request request;

    switch (command) {
    case MEMORY_LAST_FRAME:
        return (long)m2p.last_frame;
    case MEMORY_M2P:
        return pv_copy_out(argument, &m2p, sizeof(m2p)) ? 0 : -E_FAULT;
    case MEMORY_MAP:
        return GUEST_READ(request, argument) ? query_give_map(pv->vcpu, argument, request, &ram, 1)
                                             : -E_FAULT;
    default:
        return query_memory(pv->vcpu, command, argument);
    }
}

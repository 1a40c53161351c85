/*
 * The hypercalls that only PV guests have: their table, and those too small for a file. These
 * stay out of line, so that the table itself saves no register and just jumps.
 */
#include "kernel/domain/hypercall.h"
#include "kernel/domain/vcpu_ops.h"
#include "kernel/pv/access.h"
#include "mm/descriptor.h"
#include "mm/flush_policy.h"

#define MULTICALL_STEP 16 /* calls between two preemption points */

static NOINLINE long set_gdt(struct pv_vcpu *pv, u64 frame_list, u32 entries)
{
    mfn_t frames[GDT_FRAMES];

    if (entries > GUEST_GDT_ENTRIES)
        return -E_INVAL;
    if (!pv_copy_in(frames, frame_list, PAGES_FOR(entries * 8UL) * sizeof(mfn_t)))
        return -E_FAULT;
    domain_lock(pv->vcpu);
    long result = pv_set_gdt(pv, pv, frames, entries);
    domain_unlock(pv->vcpu);
    return result;
}

static NOINLINE long update_descriptor(struct pv_vcpu *pv, u64 machine_address, u64 descriptor)
{
    domain_lock(pv->vcpu);
    long result = descriptor_update(pv_mmu(pv), machine_address, descriptor);
    domain_unlock(pv->vcpu);
    return result;
}

static NOINLINE long set_callbacks(struct pv_vcpu *pv, u64 event, u64 failsafe, u64 syscall)
{
    if (!is_canonical(event) || !is_canonical(failsafe) || !is_canonical(syscall))
        return -E_INVAL;
    pv_set_handler(&pv->event, event, true);
    pv_set_handler(&pv->failsafe, failsafe, false);
    return pv_set_syscall_handler(pv, syscall, false);
}

static NOINLINE long get_debugreg(const struct pv_vcpu *pv, u32 number)
{
    u64 value;
    long error = pv_get_debug_register(pv, number, &value);

    return error ? error : (long)value;
}

static NOINLINE long physdev_op(struct pv_vcpu *pv, u32 command, u64 argument)
{
    u32 level;

    if (command != PHYSDEV_SET_IOPL)
        return -E_NOSYS;
    if (!pv_copy_in(&level, argument, sizeof(level)))
        return -E_FAULT;
    if (level > RING_3)
        return -E_INVAL;
    pv->iopl = level;
    return 0;
}

static NOINLINE long flush_range(struct pv_vcpu *pv, u64 address, u64 bytes, u64 vcpus)
{
    tlb_flush(pv_mmu(pv), vcpus, flush_range_of(address, bytes));
    hw_preempt_point();
    return 0;
}

static NOINLINE long multicall(struct pv_vcpu *pv, u64 list, u32 count)
{
    for (; count; count--, list += sizeof(struct multicall)) {
        u64 call[6]; /* number, result and four arguments: no hypercall takes more */

        if (!GUEST_READ(call, list))
            return -E_FAULT;
        if (call[0] != HC_UPDATE_VA_MAPPING && call[0] != HC_MMUEXT_OP)
            pv_finish_flush(pv);

        long result = call[0] == HC_MULTICALL || call[0] == HC_IRET
                          ? -E_INVAL
                          : pv_hypercall(pv, call[0], call[2], call[3], call[4], call[5]);
        if (!COPY_WORDS(list + offsetof(struct multicall, result), &result, sizeof(result)))
            return -E_FAULT;

        /* A chain of vCPUs that switch to each other would never let an interrupt in. */
        bool may_have_switched =
            call[0] == HC_SCHED_OP || call[0] == HC_OLD_SCHED_OP || call[0] == HC_EVENT_CHANNEL_OP;
        if ((count % MULTICALL_STEP == 0 || may_have_switched) && !vcpu_preempt_point(pv->vcpu))
            break;
    }
    return 0;
}

long pv_hypercall(struct pv_vcpu *pv, u64 number, u64 a, u64 b, u64 c, u64 d)
{
    switch (number) {
    case HC_SET_TRAP_TABLE:
        return pv_set_traps(pv, a);
    case HC_MMU_UPDATE:
        return pv_mmu_update(pv, a, b, c, d);
    case HC_SET_GDT:
        return set_gdt(pv, a, b);
    case HC_STACK_SWITCH:
        return pv_set_kernel_stack(pv, b);
    case HC_SET_CALLBACKS:
        return set_callbacks(pv, a, b, c);
    case HC_FPU_TASKSWITCH:
        pv_set_task_switched(pv, (u32)a);
        return 0;
    case HC_OLD_SCHED_OP:
        return vcpu_old_sched_op(pv->vcpu, a, b);
    case HC_SET_DEBUGREG:
        return pv_set_debug_register(pv, (u32)a, b);
    case HC_GET_DEBUGREG:
        return get_debugreg(pv, a);
    case HC_UPDATE_DESCRIPTOR:
        return update_descriptor(pv, a, b);
    case HC_MEMORY_OP:
        return pv_memory_op(pv, a, b);
    case HC_MULTICALL:
        return multicall(pv, a, b);
    case HC_UPDATE_VA_MAPPING:
        return pv_update_va_mapping(pv, a, b, c);
    case HC_SET_SEGMENT_BASE:
        return pv_set_segment_base(a, b);
    case HC_MMUEXT_OP:
        return pv_mmuext_op(pv, a, b, c, d);
    case HC_CALLBACK_OP:
        return pv_callback_op(pv, a, b);
    case HC_PHYSDEV_OP:
        return physdev_op(pv, a, b);
    case HC_FLUSH_RANGE:
        return flush_range(pv, a, b, c);
    default:
        return vcpu_hypercall(pv->vcpu, number, a, b, c);
    }
}

/* Where a guest wants its traps and callbacks delivered. */
#include "kernel/pv/access.h"

long pv_set_handler(struct handler *handler, u64 address, bool masks_events)
{
    if (!is_canonical(address))
        return -E_INVAL;
    *handler = (struct handler){.address = address, .masks_events = masks_events};
    return 0;
}

/* Decides here, once, all that the short paths would otherwise test each time. */
long pv_set_kernel_stack(struct pv_vcpu *pv, u64 sp)
{
    u64 frame = ROUND_DOWN(sp, 16) - BOUNCE_FRAME_SIZE;

    pv->kernel_sp = sp;
    pv->short_frame = pv->has_short_paths && is_guests(frame) ? frame : 0;
    return 0;
}

long pv_short_stack_switch(struct pv_vcpu *pv)
{
    return pv_set_kernel_stack(pv, pv->registers.rsi);
}

long pv_set_syscall_handler(struct pv_vcpu *pv, u64 address, bool masks_events)
{
    long error = pv_set_handler(&pv->syscall, address, masks_events);

    pv->has_short_paths =
        pv->syscall.address && pv->syscall.masks_events && !pv_mmu(pv)->space->isolation.restricted;
    pv_set_kernel_stack(pv, pv->kernel_sp);
    return error;
}

static void note_fault_handler(struct pv_vcpu *pv)
{
    const struct handler *handler = &pv->traps[TRAP_PAGE_FAULT];

    pv->short_fault_handler = handler->masks_events ? handler->address : 0;
}

long pv_set_trap(struct pv_vcpu *pv, u8 vector, const struct trap_info *trap)
{
    long error = pv_set_handler(&pv->traps[vector], trap->address, trap->flags & TRAP_MASK_EVENTS);

    if (!error)
        pv->traps[vector].privilege = trap->flags & TRAP_DPL;
    note_fault_handler(pv);
    return error;
}

/* Adds to the table; without a list, empties it. */
long pv_set_traps(struct pv_vcpu *pv, u64 list)
{
    struct trap_info trap;

    if (!list) {
        memset(pv->traps, 0, VECTOR_COUNT * sizeof(*pv->traps));
        note_fault_handler(pv);
        return 0;
    }
    for (; vcpu_preempt_point(pv->vcpu); list += sizeof(trap)) {
        if (!GUEST_READ(trap, list))
            return -E_FAULT;
        if (!trap.address)
            break;
        if (pv_set_trap(pv, trap.vector, &trap))
            return -E_INVAL;
    }
    return 0;
}

/* As on Xen, only the NMI's can be taken back. */
static long unregister_callback(struct pv_vcpu *pv, u64 argument)
{
    u16 type;

    if (!pv_copy_in(&type, argument, sizeof(type)))
        return -E_FAULT;
    return type == CALLBACK_NMI ? pv_set_handler(&pv->traps[TRAP_NMI], 0, false) : -E_INVAL;
}

long pv_callback_op(struct pv_vcpu *pv, u32 command, u64 argument)
{
    struct callback_request request;

    if (command == CALLBACK_UNREGISTER)
        return unregister_callback(pv, argument);
    if (command != CALLBACK_REGISTER)
        return -E_NOSYS;
    if (!GUEST_READ(request, argument))
        return -E_FAULT;

    bool masks = request.flags & CALLBACK_MASK_EVENTS;
    switch (request.type) {
    case CALLBACK_EVENT:
        return pv_set_handler(&pv->event, request.address, true);
    case CALLBACK_FAILSAFE:
        return pv_set_handler(&pv->failsafe, request.address, masks);
    case CALLBACK_SYSCALL:
        return pv_set_syscall_handler(pv, request.address, masks);
    case CALLBACK_SYSCALL32:
        return pv_set_handler(&pv->syscall32, request.address, masks);
    case CALLBACK_SYSENTER:
        return pv_set_handler(&pv->sysenter, request.address, masks);
    case CALLBACK_NMI:
        return pv_set_handler(&pv->traps[TRAP_NMI], request.address, true);
    default:
        return -E_NOSYS;
    }
}

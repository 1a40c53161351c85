/* From kernel/pv/entry.asm to whatever deals with a guest's trap. */
#include "kernel/pv/access.h"
#include "kernel/trace.h"

/* The error code of a protection fault (Intel SDM volume 3, section 6.13). */
#define GP_FROM_IDT   2
#define GP_INDEX_UNIT 8

#define DR6_BREAKPOINTS 0xfUL /* B0 to B3: which of the four matched */

#define SYSCALL_LENGTH 2
#define INT_LENGTH     2

static void system_call(struct pv_vcpu *pv, const struct handler *handler)
{
    struct registers *r = &pv->registers;

    if (!handler->address || !pv_in_user_mode(pv)) {
        r->rip -= SYSCALL_LENGTH;
        pv_raise(pv, TRAP_BAD_OPCODE, 0);
        return;
    }
    pv->vcpu->thread.count.system_calls++;
    pv_bounce(pv, handler);
    r->r11 = r->rflags &= ~FLAG_DF;
}

/* INT n, with rip just past it. */
static void software_interrupt(struct pv_vcpu *pv, u8 vector, unsigned length)
{
    const struct handler *handler = &pv->traps[vector];

    if (handler->address && handler->privilege >= (pv_in_user_mode(pv) ? RING_3 : KERNEL_RING)) {
        pv->registers.rflags &= ~FLAG_RF;
        pv_bounce(pv, handler);
        return;
    }
    pv->registers.rip -= length;
    pv_raise(pv, TRAP_PROTECTION, vector * GP_INDEX_UNIT + GP_FROM_IDT);
}

static NOINLINE void refused_gate(struct pv_vcpu *pv)
{
    const struct instruction *instruction = guest_decode(pv);

    if (instruction && instruction->opcode == OPCODE_INT) {
        pv->registers.rip += instruction->length;
        software_interrupt(pv, instruction->immediate, instruction->length);
    } else {
        pv_raise(pv, TRAP_PROTECTION, pv->registers.error);
    }
}

/* SYSENTER always faults, because the real MSRs name no entry. */
static NOINLINE bool emulate_for_program(struct pv_vcpu *pv)
{
    bool may_matter = pv->sysenter.address || pv->iopl == RING_3;
    const struct instruction *instruction = may_matter ? guest_decode(pv) : NULL;

    if (!instruction)
        return false;
    if (instruction->opcode == OPCODE_SYSENTER && pv->sysenter.address) {
        pv->registers.rip += instruction->length;
        pv->registers.rflags &= ~FLAG_RF;
        system_call(pv, &pv->sysenter);
        return true;
    }
    if (!pv_emulate_ports(pv, instruction))
        return false;
    guest_retire(pv, instruction->length);
    return true;
}

static void protection_fault(struct pv_vcpu *pv)
{
    u64 error = pv->registers.error;

    if (unlikely(error & GP_FROM_IDT))
        refused_gate(pv);
    else if (error || !(pv_in_user_mode(pv) ? emulate_for_program(pv) : pv_emulate_privileged(pv)))
        pv_raise(pv, TRAP_PROTECTION, pv->registers.error);
}

static void page_fault(struct pv_vcpu *pv)
{
    u64 address = read_cr2(), error = pv->registers.error;

    if (!pv_in_user_mode(pv)) {
        error &= ~FAULT_USER;
        if (error == (FAULT_PRESENT | FAULT_WRITE) && pv_emulate_table_write(pv, address))
            return;
    }
    WRITE_ONCE(pv->vcpu->info->cr2, address);
    pv_raise(pv, TRAP_PAGE_FAULT, error);
}

long pv_any_hypercall(struct pv_vcpu *pv)
{
    const struct registers *r = &pv->registers;
    long result = pv_hypercall(pv, r->rax, r->rdi, r->rsi, r->rdx, r->r10);

    pv_finish_flush(pv);
    return result;
}

static void call_from_kernel(struct pv_vcpu *pv)
{
    struct trace_record *span = trace_hypercall(pv->registers.rax);

    if (pv->registers.rax == HC_IRET)
        pv_iret(pv);
    else
        pv->registers.rax = pv_any_hypercall(pv);
    pv->vcpu->thread.count.hypercalls++;
    if (unlikely(span))
        trace_end(span);
}

static NOINLINE void other_trap(struct pv_vcpu *pv)
{
    unsigned vector = pv->registers.vector;

    switch (vector) {
    case VECTOR_SYSCALL:
        if (pv_in_user_mode(pv))
            system_call(pv, &pv->syscall);
        else
            call_from_kernel(pv);
        return;
    case VECTOR_SYSCALL32:
        system_call(pv, &pv->syscall32);
        return;
    case VECTOR_INT80:
        software_interrupt(pv, VECTOR_INT80, INT_LENGTH);
        return;
    case TRAP_BAD_OPCODE:
        if (pv_emulate_cpuid(pv))
            return;
        break;
    case TRAP_NO_FPU:
        pv_set_task_switched(pv, false);
        break;
    case TRAP_DEBUG:
        pv->dr[6] = (pv->dr[6] & ~DR6_BREAKPOINTS) | read_dr6();
        write_dr6(DR6_CLEAR);
        break;
    default:
        break;
    }

    /* The guest never got as far as its instruction, so a failed return is not emulated. */
    if (vector < TRAP_COUNT || vector >= VECTOR_FROM_IRET)
        pv_raise(pv, vector % VECTOR_FROM_IRET, pv->registers.error);
    else if (vector != VECTOR_SERVED)
        trap_interrupt(&pv->registers);
}

struct iret_words *pv_trap(struct registers *r)
{
    struct pv_vcpu *pv = CONTAINER_OF(r, struct pv_vcpu, registers);

    if (r->vector == TRAP_PAGE_FAULT)
        page_fault(pv);
    else if (r->vector == TRAP_PROTECTION)
        protection_fault(pv);
    else
        other_trap(pv);
    return pv_leave(pv);
}

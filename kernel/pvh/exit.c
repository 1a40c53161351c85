/*
 * From an exit to whatever deals with it. The guest chose every register and every operand here,
 * so a bad one costs it an exception or its life, and never costs us a panic.
 */
#include "kernel/pvh/exit.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/mmio.h"
#include "kernel/pvh/msr.h"
#include "kernel/pvh/wait.h"

static u64 get_edx_eax(const struct registers *r)
{
    return r->rdx << 32 | (u32)r->rax;
}

static void set_edx_eax(struct registers *r, u64 value)
{
    r->rax = (u32)value;
    r->rdx = value >> 32;
}

/*
 * A device gives one byte, and the rest of a wider operand reads as ones. As with any instruction,
 * a result of 32 bits clears the register's upper half, and a narrower one leaves the rest alone.
 */
static void emulate_in(struct pvh_vcpu *pvh, u16 port, unsigned size)
{
    u64 operand = BIT(8 * size) - 1;
    u64 kept = size == sizeof(u32) ? 0 : pvh->registers.rax & ~operand;

    pvh->registers.rax = kept | (operand & ~(u64)UINT8_MAX) | pvh_in(pvh, port);
}

/* False if the instruction must raise #GP. */
static bool emulate(struct pvh_vcpu *pvh, struct exit exit)
{
    struct registers *r = &pvh->registers;

    switch (exit.cause) {
    case CAUSE_CPUID:
        vcpu_cpuid(pvh->vcpu, r);
        return true;
    case CAUSE_READ_MSR:
        set_edx_eax(r, pvh_read_msr(pvh, r->rcx));
        return true;
    case CAUSE_WRITE_MSR:
        return pvh_write_msr(pvh, r->rcx, get_edx_eax(r));
    case CAUSE_IN:
        emulate_in(pvh, exit.port, exit.size);
        return true;
    case CAUSE_OUT:
        pvh_out(pvh, exit.port, r->rax);
        return true;
    case CAUSE_HALT:
        pvh->machine->interface->halt(pvh);
        return true;
    case CAUSE_PAUSE:
        pvh_pause(pvh, exit.whole_loop);
        return true;
    case CAUSE_XSETBV: /* ecx names the register, and there is only XCR0 */
        return pvh_in_kernel(pvh) && !(u32)r->rcx && fpu_set_xcr0(&pvh->fpu, get_edx_eax(r));
    case CAUSE_HYPERCALL:
        r->rax = pvh_hypercall(pvh);
        return true;
    default:
        return true;
    }
}

/* QEMU 10's TCG leaves it to us to check that XSETBV is enabled. */
static bool is_undefined(const struct pvh_vcpu *pvh, struct exit exit)
{
    return exit.cause == CAUSE_UNDEFINED ||
           (exit.cause == CAUSE_XSETBV && !(pvh->cr4 & CR4_OSXSAVE));
}

/* Does what the processor does at the end of every instruction. */
static void step_over(struct pvh_vcpu *pvh, unsigned length)
{
    pvh->registers.rip += length;
    pvh->registers.rflags &= ~FLAG_RF;
    pvh->in_shadow = false;
}

static NOINLINE void nested_fault(struct pvh_vcpu *pvh, u64 address)
{
    bool is_device = pvh_has_mmio(address) && !domain_memory(pvh->vcpu->domain, address);
    unsigned length = is_device ? pvh_emulate_mmio(pvh, address) : 0;

    if (length) {
        pvh->vcpu->thread.count.emulations++;
        step_over(pvh, length);
    } else if (is_device) {
        vcpu_crash(pvh->vcpu, "only a MOV or XCHG of 4 or 8 bytes can reach physical address %lx",
                   address);
    } else {
        pvh_nested_fault(pvh, address);
    }
}

void pvh_handle(struct pvh_vcpu *pvh, struct exit exit)
{
    struct vcpu *self = pvh->vcpu;

    self->thread.count.exits++;
    if (exit.cause != CAUSE_PAUSE)
        pvh->pauses = 0;

    if (exit.cause == CAUSE_EXCEPTION && exit.vector == TRAP_MACHINE_CHECK) {
        panic("a machine check, while %s ran", self->domain->name);
    } else if (exit.cause == CAUSE_EXCEPTION) {
        pvh_raise(pvh, exit.vector);
    } else if (exit.cause == CAUSE_NESTED_FAULT) {
        nested_fault(pvh, exit.address);
    } else if (exit.cause == CAUSE_INVALID_STATE) {
        vcpu_crash(self, "the processor refuses its state, with code %lx", exit.code);
    } else if (exit.cause == CAUSE_TRIPLE_FAULT) {
        vcpu_crash(self, "a triple fault");
    } else if (is_undefined(pvh, exit)) {
        pvh_raise(pvh, TRAP_BAD_OPCODE);
    } else if (exit.cause != CAUSE_NONE && !emulate(pvh, exit)) {
        pvh_raise(pvh, TRAP_PROTECTION);
    } else if (exit.cause != CAUSE_NONE) {
        self->thread.count.emulations += exit.cause != CAUSE_HYPERCALL;
        step_over(pvh, exit.length);
    }
}

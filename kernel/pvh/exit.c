/*
 * From an exit to whatever deals with it. The guest chose every register and every operand here,
 * so a bad one costs it an exception or its life, and never costs us a panic.
 */
#include "kernel/pvh/exit.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/vapic.h"
#include "kernel/pvh/wait.h"
#include "kernel/speculation.h"

#define EFER_WRITABLE (EFER_SCE | EFER_LME | EFER_NXE)

/* An unknown MSR reads as 0, because kernels expect every MSR that their CPU's model has. */
static u64 get_msr(const struct pvh_vcpu *pvh, u32 msr)
{
    switch (msr) {
    case MSR_APIC_BASE:
        return APIC_USUAL_BASE | APIC_BASE_X2APIC | (pvh->vcpu->id ? 0 : APIC_BASE_BOOT_CPU);
    case MSR_ARCH_CAPABILITIES:
        return guest_arch_capabilities();
    case MSR_MISC_ENABLE:
        return MISC_ENABLE_USUAL;
    case MSR_TSC_DEADLINE:
        return pvh->tsc_deadline;
    case MSR_X2APIC ... MSR_X2APIC + APIC_REGISTERS - 1:
        return READ_ONCE(pvh->apic[msr - MSR_X2APIC]);
    case MSR_EFER:
        return pvh->efer;
    case MSR_TSC_AUX:
        return pvh->fpu.tsc_aux;
    default:
        return 0;
    }
}

/* LMA is the processor's to change, and LME may change only while paging is off. */
static bool set_efer(struct pvh_vcpu *pvh, u64 value)
{
    if (value & ~(EFER_WRITABLE | EFER_LMA))
        return false;
    if ((pvh->cr0 & CR0_PG) && ((value ^ pvh->efer) & EFER_LME))
        return false;
    pvh->efer = (value & EFER_WRITABLE) | (pvh->efer & EFER_LMA);
    return true;
}

static bool set_msr(struct pvh_vcpu *pvh, u32 msr, u64 value)
{
    switch (msr) {
    case MSR_APIC_BASE:
        return value == get_msr(pvh, msr);
    case MSR_TSC_DEADLINE:
        pvh_apic_set_deadline(pvh, value);
        return true;
    case MSR_X2APIC ... MSR_X2APIC + APIC_REGISTERS - 1:
        return pvh_apic_write(pvh, msr - MSR_X2APIC, value);
    case MSR_EFER:
        return set_efer(pvh, value);
    case MSR_TSC_AUX:
        return fpu_set_tsc_aux(&pvh->fpu, value);
    default:
        return pvh->machine->interface->write_msr(pvh, msr, value);
    }
}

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
        set_edx_eax(r, get_msr(pvh, r->rcx));
        return true;
    case CAUSE_WRITE_MSR:
        return set_msr(pvh, r->rcx, get_edx_eax(r));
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
        pvh_nested_fault(pvh, exit.address);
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

/* No guest may turn a fault of the emulator against another guest, or against the machine. */
#include "kernel/pvh/svm_tcg.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/opcodes.h"
#include "mm/layout.h"

#define BREAKPOINTS    4
#define DR7_ENABLES(n) (3UL << 2 * (n)) /* its local and global bits */
#define CR8_LARGEST    15

/* A guest's own write to CR8 aborts QEMU if an interrupt is waiting. For DRs, see arm(). */
void svm_tcg_intercept(struct vmcb *vmcb)
{
    vmcb->intercept_cr_writes |= INTERCEPT_CR8;
    vmcb->intercept_dr_writes = INTERCEPT_DR0_TO_DR7;
}

/* False for a #GP. Unless CR4.DE is set, 4 and 5 are other numbers for DR6 and DR7. */
static bool write_debug_register(struct vmcb *vmcb, unsigned number, u64 value)
{
    u64 addresses[BREAKPOINTS] = {read_dr0(), read_dr1(), read_dr2(), read_dr3()};

    if (number < BREAKPOINTS) {
        addresses[number] = value;
        write_breakpoints(addresses);
    } else if (value > UINT32_MAX) {
        return false;
    } else if (number % 2 == 0) {
        vmcb->dr6 = value | DR6_CLEAR;
    } else {
        vmcb->dr7 = value | DR7_CLEAR;
    }
    return true;
}

static bool write_cr8(struct vmcb *vmcb, u64 value)
{
    if (value <= CR8_LARGEST)
        vmcb->v_intr_control = (vmcb->v_intr_control & ~V_TPR) | value;
    return value <= CR8_LARGEST;
}

struct exit svm_tcg_write_register(struct pvh_vcpu *pvh, struct vmcb *vmcb)
{
    bool is_cr8 = vmcb->exitcode == VMEXIT_CR8_WRITE;
    unsigned number = vmcb->exitcode - VMEXIT_DR0_WRITE;
    u64 value;
    unsigned length = svm_read_move(pvh, vmcb, &value);

    if (!length)
        return (struct exit){.cause = CAUSE_NONE};
    if (!is_cr8 && (number == 4 || number == 5) && (pvh->cr4 & CR4_DE))
        return (struct exit){.cause = CAUSE_UNDEFINED};
    if (is_cr8 ? write_cr8(vmcb, value) : write_debug_register(vmcb, number, value))
        return (struct exit){.cause = CAUSE_SKIP, .length = length};
    return (struct exit){.cause = CAUSE_EXCEPTION, .vector = TRAP_PROTECTION};
}

/* QEMU 7.2 forgets the interrupt shadow, and would let an interrupt in between STI and HLT. */
bool svm_tcg_must_halt(const struct pvh_vcpu *pvh)
{
    u8 next;

    return pvh->in_shadow && !pvh->injection && pvh_in_kernel(pvh) && (pvh->efer & EFER_LMA) &&
           pvh_copy_in(&next, pvh->registers.rip, sizeof(next)) && next == OPCODE_HLT;
}

/*
 * QEMU 7.2 arms and disarms breakpoints only when an instruction writes a debug register, not at
 * an entry or exit. A guest's would stay for whoever runs next. So it writes none itself, and we
 * arm them for the length of each run. One on our own addresses stays off, since it could fire
 * in svm_enter() while the guest's TSS is loaded. Says whether there is any to disarm.
 */
static bool arm(u64 dr7)
{
    if (!(dr7 & DR7_ENABLED))
        return false;

    u64 addresses[BREAKPOINTS] = {read_dr0(), read_dr1(), read_dr2(), read_dr3()};
    for (unsigned n = 0; n < BREAKPOINTS; n++)
        if (is_reserved(addresses[n]))
            dr7 &= ~DR7_ENABLES(n);
    write_dr7(dr7 & ~DR7_GD);
    return true;
}

/*
 * An exit loads our CR0 while the guest's CR4 and EFER are still in place, and refuses to turn
 * paging on if they have LME without PAE. Until paging is on, LME does nothing, so it is left out.
 * A guest's write of CR4 exits, and the next entry brings it back.
 */
static u64 efer_to_hide(const struct vmcb *vmcb)
{
    return (vmcb->cr0 & CR0_PG) || (vmcb->cr4 & CR4_PAE) ? 0 : vmcb->efer & EFER_LME;
}

static void tell_model(const struct vmcb *vmcb)
{
    hw_tell(TELL_ASID, vmcb->guest_asid);
    if (vmcb->tlb_control != TLB_CONTROL_DO_NOTHING)
        hw_tell(TELL_ASID_FLUSH, vmcb->tlb_control == TLB_CONTROL_FLUSH_ALL);
    hw_tell(TELL_NESTED_ROOT, vmcb->n_cr3);
    hw_tell(TELL_GUEST_ROOT, vmcb->cr3);
}

void svm_tcg_enter(struct pvh_vcpu *pvh, struct vmcb *vmcb, u64 host_state)
{
    u64 hidden = efer_to_hide(vmcb);
    bool armed = arm(vmcb->dr7);

    if (unlikely(hw_modelled))
        tell_model(vmcb);
    vmcb->efer &= ~hidden;
    svm_enter(&pvh->registers, host_state);
    vmcb->efer |= hidden;
    if (armed)
        write_dr7(DR7_CLEAR);

    /*
     * An interrupt that comes just as the guest exits is overlooked until the APIC is written to.
     */
    __asm__ volatile("mov %0, %%cr8" : : "r"(0UL));
}

/* Two sources share a vCPU's interrupts: its APIC, and the callback for Xen's events. */
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/vapic.h"

/*
 * The callback bypasses the APIC, and needs no EOI. A vCPU's own upcall vector obeys the APIC's
 * priorities, and needs one. Either is due for as long as an event is pending.
 */
u8 pvh_next_interrupt(struct pvh_vcpu *pvh)
{
    u8 vector = pvh_apic_next(pvh);

    if (vector || !READ_ONCE(pvh->vcpu->info->upcall_pending))
        return vector;
    vector = READ_ONCE(pvh->upcall_vector);
    return vector ? pvh_apic_admit(pvh, vector) : READ_ONCE(pvh->machine->callback_vector);
}

void pvh_offer_interrupt(struct pvh_vcpu *pvh)
{
    /* An undelivered callback is withdrawn, so that the APIC can go first. It stays due anyway. */
    if (pvh->injection == (INJECT_VALID | READ_ONCE(pvh->machine->callback_vector)) &&
        !READ_ONCE(pvh->upcall_vector))
        pvh->injection = 0;

    bool can_take = (pvh->registers.rflags & FLAG_IF) && !pvh->in_shadow && !pvh->injection;
    u8 vector = pvh_next_interrupt(pvh);

    pvh->wants_window = vector && !can_take;
    if (vector && can_take) {
        pvh->injection = INJECT_VALID | INJECT_INTERRUPT | vector;
        pvh_apic_accept(pvh, vector);
    }
}

void pvh_raise(struct pvh_vcpu *pvh, unsigned vector)
{
    bool has_code = (TRAPS_WITH_ERROR_CODE & BIT(vector)) && (pvh->cr0 & CR0_PE);

    pvh->vcpu->thread.count.exceptions++;
    pvh->injection = INJECT_VALID | INJECT_EXCEPTION | (has_code ? INJECT_ERROR_CODE : 0) | vector;
}

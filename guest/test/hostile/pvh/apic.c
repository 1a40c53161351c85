/* The local APIC, and restarting a sibling with it, often in an odd mode. */
#include "guest/test/hostile/pvh/attack.h"

#define ICR_DELIVERY 0x700

/* modes.asm */
enum { ODD_MODES = 5, ODD_INSTRUCTIONS = 18 };
extern const u8 odd_start[], real_mode_start[];
extern struct {
    u32 mode, instruction, eax, ecx, edx;
} excursion;

static u32 some_start_page(void)
{
    return mfn_of(one_in(2) ? odd_start : real_mode_start);
}

/* In the ICR's place, with its mode. Never the keeper. */
static u64 some_workers(void)
{
    switch (below(4)) {
    case 0:
        return ICR_SELF | random64() << 32;
    case 1:
        return ICR_LOGICAL | (ONE_OF(below(256), odd_number()) & ~BIT(KEEPER)) << 32;
    default:
        return (KEEPER + 1 + below(vcpu_count)) << 32;
    }
}

u64 some_command(void)
{
    u64 command = ONE_OF(some_vcpu(), ~0U) << 32 | below(BIT(20));
    u64 delivery = one_in(2) ? 0 : command & ICR_DELIVERY;

    command = (command & ~ICR_DELIVERY) | delivery;
    if (delivery == (ICR_STARTUP & ICR_DELIVERY))
        return (command & ~0xffUL) | some_start_page();
    if (delivery == (ICR_INIT & ICR_DELIVERY))
        return one_in(8) ? some_workers() | (command & 0xc7ff) : 0;
    return command;
}

static u64 some_deadline(void)
{
    return one_in(4) ? odd_number() : read_tsc() + below(200000) - 20000;
}

void write_apic(void)
{
    switch (below(8)) {
    case 0:
        write_msr(X2APIC_SELF_IPI, one_in(8) ? odd_number() : below(256));
        break;
    case 1:
        write_msr(one_in(2) ? X2APIC_EOI : X2APIC_TPR, one_in(2) ? 0 : below(256));
        break;
    case 2:
        write_msr(X2APIC_TIMER, one_in(4) ? odd_number() : LVT_DEADLINE | below(256));
        break;
    case 3:
        write_msr(MSR_TSC_DEADLINE, some_deadline());
        break;
    case 4:
        write_msr(ONE_OF(MSR_X2APIC + below(0x30), X2APIC_ICR + 1 + below(16)), odd_number());
        break;
    default:
        write_msr(X2APIC_ICR, some_command());
    }
}

/* Its IPIs are all fixed ones, so that no INIT can reach the keeper. */
void touch_device_page(void)
{
    u8 *window = me()->edge + 3 * PAGE_SIZE;
    u64 page = one_in(4) ? 0xfec00000 + below(0x1400) * PAGE_SIZE : APIC_USUAL_ADDRESS;
    u64 offset = one_in(8) ? 4 * below(PAGE_SIZE / 4 - 1) : 16 * below(0x42);
    u32 *place = (u32 *)(window + offset), value = odd_number();

    if (offset == 16UL * (X2APIC_ICR - MSR_X2APIC))
        value &= ~ICR_DELIVERY;
    *table_walk(kernel_root(), window, 1) = page | PTE_DATA;
    invlpg((u64)window);
    if (one_in(2))
        note(__atomic_exchange_n(place, value, __ATOMIC_SEQ_CST));
    else if (one_in(2))
        __asm__ volatile("mov (%0), %%rax" : : "r"(place) : "rax");
    else if (one_in(2000))
        WRITE_ONCE(*(u8 *)place, 0); /* which ends the life */
    else
        WRITE_ONCE(*place, value);
}

/* Workers race for `excursion`, so any value in it must go with any other. */
void restart_sibling(void)
{
    unsigned id = KEEPER + 1 + below(vcpu_count - 1);

    WRITE_ONCE(excursion.mode, below(ODD_MODES));
    WRITE_ONCE(excursion.instruction, below(ODD_INSTRUCTIONS));
    WRITE_ONCE(excursion.eax, ONE_OF(HC_XEN_VERSION, HC_EVENT_CHANNEL_OP, KVM_HC_KICK_CPU, 1,
                                     EFER_LME, EFER_LMA, EFER_LME | EFER_LMA, EFER_NXE));
    WRITE_ONCE(excursion.ecx, ONE_OF(0, 1, MSR_EFER, MSR_EFER, MSR_APIC_BASE, X2APIC_ID));
    WRITE_ONCE(excursion.edx, one_in(4) ? 0x80 : 0);
    if (id != this_vcpu()->id)
        ipi_send(id, ICR_INIT);
    ipi_send(id, ICR_STARTUP | some_start_page());
}

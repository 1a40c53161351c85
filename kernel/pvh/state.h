/* What we keep of a PVH domain and of its vCPUs. Both lie in the domain's private memory. */
#pragma once

#include "kernel/abi/pvh.h"
#include "kernel/domain/vcpu.h"
#include "kernel/fpu.h"

#define APIC_REGISTERS   64
#define SERIAL_REGISTERS 10 /* the eight, and the divisor's two bytes */
#define SWITCHED_MSRS    5  /* see vmx.c */
#define BREAKPOINTS      4
#define MOST_RANGES      4 /* in the memory map */
#define MTRR_RANGES      8

/* How a vCPU is to start afresh. */
enum {
    START_REAL = 0x100,  /* in real mode; plus the vector of the start-up IPI */
    START_GIVEN = 0x200, /* with the registers and segments that it has been given */
};

/* A segment register, laid out as in the VMCB. kernel/lib/x86_segment.h has the attributes. */
struct segment {
    u16 selector, attributes;
    u32 limit;
    u64 base;
};

/* MSRs that hold what the guest writes, to no effect: its memory is always write-back. */
struct plain_msrs {
    u64 pat, mtrr_default, mtrr_ranges[2 * MTRR_RANGES], misc_enable;
    u64 kvm_time, kvm_wall_clock;
};

struct pvh_machine {
    const struct pvh_interface *interface;
    pte_t *nested_root;
    struct arena spare; /* a few pages, and never more, for what the guest places beyond its RAM */
    struct e820_range ranges[MOST_RANGES];
    unsigned range_count;
    u64 console_page, store_page;
    u64 callback;       /* the parameter, as the guest set it */
    u8 callback_vector; /* for Xen's events; 0 until the guest has chosen one */

    /* PAUSEs at most `ple_gap` cycles apart are a loop, which exits after `ple_window` cycles. */
    unsigned ple_gap, ple_window; /* no PAUSE exits if the gap is 0 */
    unsigned last_boosted;        /* the vCPU that a spinning one last yielded to */
    bool has_kicked;

    u8 serial[SERIAL_REGISTERS];
    bool serial_rts_lowered;
};

/* It lies at the top of the vCPU's stack. */
struct pvh_vcpu {
    struct registers registers;
    struct vcpu *vcpu;
    struct pvh_machine *machine;
    void *control; /* BACKEND_PAGES pages, of which the first is the VMCB or the VMCS */

    /*
     * The back end carries these into the guest and out again, but the CRs go in only at a reset.
     */
    u64 efer, cr0, cr3, cr4;
    u64 injection;     /* the event to deliver at the next entry; see interrupt.h */
    bool in_shadow;    /* STI or MOV SS blocks interrupts for one instruction */
    bool wants_window; /* exit as soon as the guest could take an interrupt */

    /* Only for VT-x. */
    bool launched; /* it has run since it was loaded */
    u64 efer_in_vmcs;

    /* Other vCPUs set these three, and bits in the APIC's IRR. */
    u8 upcall_vector; /* if not 0, events come through the APIC, and not by the callback */
    u32 start;        /* a START_ value, or 0 if none is due */
    bool kicked;

    u64 apic[APIC_REGISTERS];
    u64 apic_base, tsc_deadline; /* the second is 0 for none */
    struct plain_msrs plain;
    struct segment first_segments[CONTEXT_SEGMENTS];

    unsigned pauses;  /* PAUSE exits in a row */
    bool spinning;    /* it is yielding from a pause loop */
    bool passed_over; /* it was spinning, and the last directed yield skipped it */
    bool needs_kick;  /* it has halted with interrupts off; under the domain's lock */
    u8 serial_polls;  /* readings of the line status since it last changed a setting */

    /* The CPU holds these while the vCPU runs. */
    struct fpu fpu;
    u64 breakpoints[BREAKPOINTS];      /* DR0 to DR3 */
    u64 cr2, dr6, msrs[SWITCHED_MSRS]; /* only for VT-x: AMD-V has them in the VMCB */
};

static inline bool pvh_in_kernel(const struct pvh_vcpu *pvh)
{
    return pvh->vcpu->thread.mmu.mode == MODE_KERNEL;
}

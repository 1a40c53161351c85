/* The local APIC, in x2APIC mode (Intel SDM volume 3, section 11.12). Each register is an MSR. */
#pragma once

#include "guest/lib/cpu.h"

enum {
    X2APIC_ID = 0x802,
    X2APIC_VERSION = 0x803,
    X2APIC_TPR = 0x808,
    X2APIC_EOI = 0x80b,
    X2APIC_LDR = 0x80d,
    X2APIC_SVR = 0x80f,
    X2APIC_ISR = 0x810, /* these two have eight words each */
    X2APIC_IRR = 0x820,
    X2APIC_ICR = 0x830,
    X2APIC_TIMER = 0x832,
    X2APIC_SELF_IPI = 0x83f,
};

#define SVR_ENABLED  0x1ff /* with 0xff as the spurious vector */
#define LVT_MASKED   BIT(16)
#define LVT_DEADLINE BIT(18)

/* The low half of the ICR, less the vector. */
enum {
    ICR_FIXED = 0x4000,
    ICR_NMI = 0x4400,
    ICR_INIT = 0x4500,
    ICR_STARTUP = 0x4600,
    ICR_LOGICAL = 0x800,
    ICR_SELF = 0x40000,
    ICR_ALL = 0x80000,
    ICR_OTHERS = 0xc0000,
};

/* A write to the ICR does not wait for earlier stores by itself. */
static inline void ipi_send(u32 destination, u32 command)
{
    __asm__ volatile("mfence; lfence" : : : "memory");
    write_msr(X2APIC_ICR, (u64)destination << 32 | command);
}

static inline void end_of_interrupt(void)
{
    write_msr(X2APIC_EOI, 0);
}

/* The addresses below 4 GiB at which a PC has its APICs, its timer chip and its firmware. */
#pragma once

#include "kernel/pvh/state.h"

#define MMIO_START 0xfec00000UL
#define MMIO_END   (4 * GIB)

static inline bool pvh_has_mmio(u64 address)
{
    return address >= MMIO_START && address < MMIO_END;
}

/* Carries out the instruction that touched `address`. Gives its length, or 0 if it cannot. */
unsigned pvh_emulate_mmio(struct pvh_vcpu *pvh, u64 address);

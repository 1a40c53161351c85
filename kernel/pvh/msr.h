/* The model-specific registers of a PVH vCPU that cause an exit. */
#pragma once

#include "kernel/pvh/state.h"

#define EFER_WRITABLE (EFER_SCE | EFER_LME | EFER_NXE)

void pvh_msrs_init(struct pvh_vcpu *pvh);
u64 pvh_read_msr(const struct pvh_vcpu *pvh, u32 msr);

/* False if the write must raise #GP. */
bool pvh_write_msr(struct pvh_vcpu *pvh, u32 msr, u64 value);

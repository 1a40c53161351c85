/* A PVH vCPU's local APIC. Only the vCPU itself calls these. */
#pragma once

#include "kernel/pvh/state.h"

void pvh_apic_reset(struct pvh_vcpu *pvh);
bool pvh_apic_enabled(const struct pvh_vcpu *pvh);

/* A register's number is its MSR's, less MSR_X2APIC. False if the write must raise #GP. */
bool pvh_apic_write(struct pvh_vcpu *pvh, unsigned number, u64 value);
void pvh_apic_set_deadline(struct pvh_vcpu *pvh, u64 tsc);
bool pvh_apic_set_base(struct pvh_vcpu *pvh, u64 value);

/* The same registers, by their offsets in the APIC's page. */
u32 pvh_apic_load(const struct pvh_vcpu *pvh, unsigned offset);
void pvh_apic_store(struct pvh_vcpu *pvh, unsigned offset, u32 value);

/* That vector, if it outranks all in service and the task priority; otherwise 0. */
u8 pvh_apic_admit(const struct pvh_vcpu *pvh, u8 vector);

/* The highest requested vector, if it is admitted. */
u8 pvh_apic_next(struct pvh_vcpu *pvh);

/* Puts a vector in service, as the guest takes it. */
void pvh_apic_accept(struct pvh_vcpu *pvh, u8 vector);

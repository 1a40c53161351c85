/* The three states in which a PVH vCPU can start. */
#pragma once

#include "kernel/pvh/state.h"

/* In flat 32-bit mode, as PVH boots. The caller sets its registers. */
void pvh_start_flat(struct pvh_vcpu *pvh);

/* As the guest describes it, with VCPU_INITIALISE. */
long pvh_initialise(struct vcpu *self, struct vcpu *vcpu, u64 argument);

/* By the vCPU itself: takes on the state that its `start` asked for. */
void pvh_reset(struct pvh_vcpu *pvh, u32 start);

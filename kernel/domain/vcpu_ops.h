/* The hypercalls by which a guest schedules, starts and times its vCPUs. */
#pragma once

#include "kernel/domain/domain.h"

long vcpu_op(struct vcpu *self, u32 command, u32 id, u64 argument);
long vcpu_sched_op(struct vcpu *self, u32 command, u64 argument);
long vcpu_old_sched_op(struct vcpu *self, u32 command, u32 reason); /* which takes no pointer */
long vcpu_set_timer(struct vcpu *self, u64 deadline);

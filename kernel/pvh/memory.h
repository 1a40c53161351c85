/* A PVH guest's `memory_op`. */
#pragma once

#include "kernel/pvh/state.h"

/* `wide` says that the request comes from long mode. */
long pvh_memory_op(struct pvh_vcpu *pvh, u32 command, u64 argument, bool wide);

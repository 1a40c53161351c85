/* The hypercalls that only tell a guest about the hypervisor and about its own memory. */
#pragma once

#include "kernel/domain/domain.h"

long query_version(struct vcpu *self, u32 command, u64 argument);
long query_memory(struct vcpu *self, u32 command, u64 argument);

/* Writes as much of a memory map as the request has room for, and its count at `argument`. */
long query_give_map(struct vcpu *self, u64 argument, struct map_request request,
                    const struct e820_range *ranges, u32 count);

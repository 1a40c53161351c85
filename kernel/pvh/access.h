/* Reaching a PVH guest's memory. Each call is false if the address leads nowhere. */
#pragma once

#include "kernel/pvh/state.h"

/* Reads a byte of code, in any paging mode. */
bool pvh_fetch(const struct pvh_vcpu *pvh, u64 address, u8 *byte);

/* For a hypercall's data. These follow the running vCPU's page tables. */
bool pvh_copy_in(void *to, u64 from, size_t size);
bool pvh_copy_out(u64 to, const void *from, size_t size);

/* The bytes must lie within one page. */
bool pvh_write_physical(const struct domain *domain, u64 address, const void *bytes, size_t size);

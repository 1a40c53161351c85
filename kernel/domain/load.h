/* The steps that building a domain has, whatever its kind. */
#pragma once

#include "kernel/config/plan.h"
#include "kernel/domain/domain.h"

/* Makes the plan, which passed at boot, and loads the kernel and ramdisk. */
void load_images(struct domain *domain, struct plan *plan);
void load_console(struct domain *domain, u64 page);

void load_bytes(const struct domain *domain, u64 address, const u8 *bytes, u64 size);

/* Builds the hypervisor's slots in `root`. The window maps what the arena holds by then. */
void load_hypervisor_slots(struct domain *domain, pte_t *root);

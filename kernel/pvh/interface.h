/* All that differs between the hypervisors that a PVH guest may take us for. */
#pragma once

#include "kernel/domain/cpuid.h"
#include "kernel/pvh/ports.h"

#define INTERFACE_LEAVES 2

struct pvh_interface {
    /* CPUID: what the first of the hypervisor's leaves says, and the leaves that follow it. */
    const char *signature;
    u32 last_leaf;
    struct cpuid leaves[INTERFACE_LEAVES];

    /* Made in the guest's kernel, with the number and arguments in its registers. */
    long (*hypercall)(struct pvh_vcpu *pvh);

    /* For every MSR that is not the processor's own. False if the write must raise #GP. */
    bool (*write_msr)(struct pvh_vcpu *pvh, u32 msr, u64 value);

    void (*halt)(struct pvh_vcpu *pvh);

    const struct pvh_device *const *devices; /* NULL ends the list */
};

extern const struct pvh_interface pvh_xen, pvh_kvm;

/* Checks, counts and traces a hypercall, and gives it to the guest's interface. */
long pvh_hypercall(struct pvh_vcpu *pvh);

/* The nested tables have refused an access. If the guest lives on, it tries the access again. */
void pvh_nested_fault(struct pvh_vcpu *pvh, u64 address);

/* The kind's part of CPUID. */
void pvh_cpuid(struct cpuid_query *query);

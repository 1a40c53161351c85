/* All that differs between PV and PVH guests, as far as the rest of the hypervisor can see. */
#pragma once

#include "kernel/domain/domain.h"

struct cpuid_query;

struct guest_kind {
    u32 features;       /* as VERSION_FEATURES gives them */
    u64 reserved_start; /* of the addresses that it must leave to us; 0 if there are none */

    /* Optional: how many pages of page tables it needs besides those of the window. */
    u64 (*table_pages)(const struct guest_config *config);

    /* Loads the guest into the domain's memory and makes its threads; vCPU 0 is ready to run. */
    void (*build)(struct domain *domain, const struct options *options);

    /* Gives a vCPU that has never run the state described at `argument`. */
    long (*initialise)(struct vcpu *self, struct vcpu *vcpu, u64 argument);

    /* Optional: names to audit_use() each use of a frame that a stopped vCPU holds, or drops it. */
    void (*audit)(struct vcpu *vcpu);
    void (*release)(struct vcpu *vcpu);

    /* Completes the answer that every guest gets, with the kind's own leaves and features. */
    void (*cpuid)(struct cpuid_query *query);

    /* With the guest's own addresses, from the vCPU itself. */
    bool (*copy_in)(void *to, u64 from, size_t size);
    bool (*copy_out)(u64 to, const void *from, size_t size);

    /* The frame that the guest means by a number. Whose it is has yet to be checked. */
    mfn_t (*frame_of)(const struct domain *domain, u64 number);

    /* For the monitor: a vCPU's two roots, of which either may be 0. */
    const char *root_names[2];
    mfn_t (*root)(const struct vcpu *vcpu, unsigned which);
};

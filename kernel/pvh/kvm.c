/*
 * KVM's interface: its clock and its kick, with a serial port for a console. Xen's hypercalls and
 * its hypercall page remain, unannounced, so that the guest library can use them on both.
 */
#include "kernel/abi/kvm.h"
#include "kernel/clock.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/wait.h"

#define CPUID_KVM_FEATURES (CPUID_XEN + 1)
#define KVM_TIME_ENABLE    BIT(0)

struct wall_clock {
    u32 version, seconds, nanoseconds;
};

/* KVM's numbers end where Xen's for PVH begin. Of the one that both have, we keep one command. */
static long hypercall(struct pvh_vcpu *pvh)
{
    const struct registers *r = &pvh->registers;

    if (r->rax > HC_MEMORY_OP || (r->rax == HC_MEMORY_OP && (u32)r->rdi == MEMORY_PLACE))
        return pvh_xen.hypercall(pvh);
    if (r->rax != KVM_HC_KICK_CPU)
        return -KVM_NOSYS;
    pvh_kick(pvh, r->rcx);
    return 0; /* as on KVM, even if there is no such vCPU */
}

/* The clock's two records are written only once, because its scale never changes. */
static bool set_msr(struct pvh_vcpu *pvh, u32 msr, u64 value)
{
    const struct domain *domain = pvh->vcpu->domain;
    const struct wall_clock wall_clock = {.seconds = clock_epoch};

    if (msr == MSR_KVM_WALL_CLOCK) {
        if (!pvh_write_physical(domain, value, &wall_clock, sizeof(wall_clock)))
            return false;
        pvh->plain.kvm_wall_clock = value;
    } else if (msr == MSR_KVM_TIME) {
        if ((value & KVM_TIME_ENABLE) && !pvh_write_physical(domain, value & ~KVM_TIME_ENABLE,
                                                             &clock_scale, sizeof(clock_scale)))
            return false;
        pvh->plain.kvm_time = value;
    }
    return pvh_xen.write_msr(pvh, msr, value);
}

static const struct pvh_device *const devices[] = {
    &pvh_sleep_control, &pvh_serial_port, &pvh_reset_control, &pvh_keyboard_controller, NULL,
};

const struct pvh_interface pvh_kvm = {
    .signature = KVM_SIGNATURE,
    .last_leaf = CPUID_KVM_FEATURES,
    .leaves = {{.eax = KVM_FEATURES}, {.eax = 1, .ebx = MSR_HYPERCALL_PAGE}},
    .hypercall = hypercall,
    .write_msr = set_msr,
    .halt = pvh_halt,
    .devices = devices,
};

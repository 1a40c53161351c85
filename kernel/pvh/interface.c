/* What is the same on every interface: the way into a hypercall, nested faults, and CPUID. */
#include "kernel/pvh/interface.h"
#include "kernel/lib/x86_cpuid.h"
#include "kernel/trace.h"

/* The bit of a hypercall in CPUID_THIMBLE_CALLS. */
#define THIMBLE_CALL(number) BIT((number)-HC_FLUSH_RANGE)

long pvh_hypercall(struct pvh_vcpu *pvh)
{
    /* The instruction exits from every ring, so the check is ours to make. */
    if (!pvh_in_kernel(pvh))
        return -E_PERM;
    pvh->vcpu->thread.count.hypercalls++;

    struct trace_record *span = trace_hypercall(pvh->registers.rax);
    long result = pvh->machine->interface->hypercall(pvh);

    trace_end(span);
    return result;
}

void pvh_nested_fault(struct pvh_vcpu *pvh, u64 address)
{
    vcpu_crash(pvh->vcpu, "it has neither memory nor a device at physical address %lx", address);
}

/* A guest in ring 0 gets the features that only a kernel can use, and those of our APIC. */
void pvh_cpuid(struct cpuid_query *query)
{
    const struct pvh_vcpu *pvh = query->vcpu->context;
    const struct pvh_interface *interface = pvh->machine->interface;
    struct cpuid real = query->real, *answer = &query->answer;

    switch (query->leaf) {
    case CPUID_FEATURES:
        answer->ecx |=
            (real.ecx & CPUID_1_ECX_PCID) | CPUID_1_ECX_X2APIC | CPUID_1_ECX_TSC_DEADLINE;
        answer->edx |= real.edx & (CPUID_1_EDX_PSE | CPUID_1_EDX_SEP | CPUID_1_EDX_PGE);
        answer->edx |= CPUID_1_EDX_MTRR;
        if (!(pvh->cr4 & CR4_OSXSAVE))
            answer->ecx &= ~CPUID_1_ECX_OSXSAVE;
        break;
    case CPUID_POWER:
        answer->eax |= CPUID_6_EAX_ARAT;
        break;
    case CPUID_STRUCTURED_FEATURES:
        if (query->subleaf == 0)
            answer->ebx |= real.ebx & (CPUID_7_EBX_SMEP | CPUID_7_EBX_INVPCID | CPUID_7_EBX_SMAP);
        break;
    case CPUID_HYPERVISOR:
        *answer = cpuid_signature(interface->last_leaf, interface->signature);
        break;
    case CPUID_HYPERVISOR + 1 ... CPUID_HYPERVISOR + INTERFACE_LEAVES:
        *answer = interface->leaves[query->leaf - (CPUID_HYPERVISOR + 1)];
        break;
    case CPUID_THIMBLE_CALLS: /* It flushes its own TLB. */
        answer->eax &= ~THIMBLE_CALL(HC_FLUSH_RANGE);
        break;
    default:
        break;
    }
}

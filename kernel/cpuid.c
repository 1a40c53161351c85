/*
 * What a guest is told of the CPU. Features pass only if listed, since a new
 * one may need the hypervisor's help: those here need none, or only XSAVE.
 */
#include "kernel/pvh/abi.h"
#include "kernel/vcpu.h"

#define ALL 0xffffffffU

#define BASIC_LAST    0xd
#define EXTENDED_LAST 0x80000008

#define ECX_APIC_MODES (BIT(21) | BIT(24)) /* x2APIC, and the TSC-deadline timer */
#define ECX_XSAVE_AVX  (BIT(26) | BIT(28))
#define ECX_OSXSAVE    BIT(27)
#define ECX_HYPERVISOR BIT(31)

static const struct leaf {
    u32 number;
    struct cpuid shown;
    bool needs_ring_0;
} leaves[] = {
    {0x0, {ALL, ALL, ALL, ALL}, false},
    /* ecx: SSE3 to AVX, AES, CX16, RDRAND. edx: no MCE, MTRR or threads. */
    {0x1, {ALL, 0x0000ffff, 0x76d83203, 0x07898375}, false},
    {0x1, {0, 0, 0x00020000, 0x00002808}, true}, /* ecx: PCID. edx: PSE, SYSENTER, PGE. */
    {0x2, {ALL, ALL, ALL, ALL}, false},
    {0x4, {0x000003ff, ALL, ALL, ALL}, false}, /* caches, shared with nobody */
    /* ebx: FSGSBASE, BMI, AVX2, ERMS, AVX-512, ADX, SHA. ecx: vector extensions, RDPID. */
    {0x7, {0, 0xf1af0339, 0x00405f42, 0x00804110}, false},
    {0x7, {0, 0x00100480, 0, 0}, true}, /* SMEP, INVPCID, SMAP */
    {0xd, {ALL, ALL, ALL, ALL}, false},
    {0x80000000, {ALL, ALL, ALL, ALL}, false},
    /* ecx: LAHF, ABM, SSE4A, PREFETCHW, XOP, FMA4, TBM. edx: SYSCALL, NX, RDTSCP, long mode. */
    {0x80000001, {ALL, 0, 0x002109e1, 0x29d18b75}, false},
    {0x80000002, {ALL, ALL, ALL, ALL}, false},
    {0x80000003, {ALL, ALL, ALL, ALL}, false},
    {0x80000004, {ALL, ALL, ALL, ALL}, false},
    {0x80000005, {ALL, ALL, ALL, ALL}, false},
    {0x80000006, {ALL, ALL, ALL, ALL}, false},
    {0x80000007, {0, 0, 0, 0x100}, false},  /* invariant TSC */
    {0x80000008, {0xff, 0x5, 0, 0}, false}, /* physical address bits */
};

static struct cpuid filtered(u32 number, u32 subleaf, bool pvh)
{
    struct cpuid answer = {0};

    for (const struct leaf *leaf = leaves; leaf < leaves + COUNT_OF(leaves); leaf++) {
        if (leaf->number == number && (pvh || !leaf->needs_ring_0) &&
            number <= cpuid(number & BIT(31), 0).eax) {
            struct cpuid real = cpuid(number, subleaf);

            answer.eax |= real.eax & leaf->shown.eax;
            answer.ebx |= real.ebx & leaf->shown.ebx;
            answer.ecx |= real.ecx & leaf->shown.ecx;
            answer.edx |= real.edx & leaf->shown.edx;
        }
    }
    return answer;
}

static struct cpuid xsave_leaf(struct cpuid real, u32 subleaf)
{
    if (subleaf == 0)
        return (struct cpuid){features.xsave, real.ebx, real.ecx, 0};
    /* Not XSAVES, nor XSAVEC: Bochs misreports the compacted size, and Linux then drops AVX. */
    if (subleaf == 1)
        return (struct cpuid){real.eax & 0x5, 0, 0, 0};
    return subleaf < 64 && (features.xsave & BIT(subleaf)) ? real : (struct cpuid){0};
}

static struct cpuid signature(u32 last_leaf, const char *name)
{
    struct cpuid answer = {.eax = last_leaf};

    memcpy((u8 *)&answer + sizeof(answer.eax), name, 12);
    return answer;
}

static struct cpuid hypervisor_leaf(const struct domain *domain, u32 leaf)
{
    bool kvm = domain->interface == INTERFACE_KVM, pvh = domain->type == TYPE_PVH;

    switch (leaf) {
    case CPUID_XEN:
        return kvm ? signature(leaf + 1, KVM_SIGNATURE) : signature(leaf + 2, "XenVMMXenVMM");
    case CPUID_XEN + 1:
        return (struct cpuid){.eax = kvm ? KVM_FEATURES : XEN_VERSION};
    case CPUID_XEN + 2:
        return (struct cpuid){.eax = 1, .ebx = pvh ? MSR_HYPERCALL_PAGE : 0};
    case CPUID_THIMBLE:
        return signature(leaf + 1, THIMBLE_SIGNATURE);
    case CPUID_THIMBLE + 1: /* A PVH guest flushes for itself. */
        return (struct cpuid){.eax = pvh ? THIMBLE_CALLS & ~1 : THIMBLE_CALLS};
    default:
        return (struct cpuid){0};
    }
}

static struct cpuid answer_to(const struct vcpu *vcpu, u32 leaf, u32 subleaf)
{
    bool pvh = vcpu->domain->type == TYPE_PVH;
    struct cpuid answer = filtered(leaf, subleaf, pvh);

    switch (leaf) {
    case 0x0:
        answer.eax = MIN(answer.eax, BASIC_LAST);
        return answer;
    case 0x1:
        answer.ebx |= vcpu->id << 24;
        answer.ecx |=
            ECX_HYPERVISOR | (features.xsave ? ECX_OSXSAVE : 0) | (pvh ? ECX_APIC_MODES : 0);
        answer.ecx &= features.xsave ? ALL : ~ECX_XSAVE_AVX;
        return answer;
    case 0x6:
        return (struct cpuid){.eax = pvh ? BIT(2) : 0}; /* the APIC's timer runs in every halt */
    case 0x7:
        return subleaf ? (struct cpuid){0} : answer;
    case 0xd:
        return xsave_leaf(answer, subleaf);
    case CPUID_XEN ... CPUID_THIMBLE + 1:
        return hypervisor_leaf(vcpu->domain, leaf);
    case 0x80000000:
        answer.eax = MIN(answer.eax, EXTENDED_LAST);
        return answer;
    case 0x80000008:
        answer.eax |= 48 << 8; /* virtual address bits */
        return answer;
    default:
        return answer;
    }
}

void vcpu_cpuid(const struct vcpu *self, struct registers *r)
{
    struct cpuid answer = answer_to(self, r->rax, r->rcx);

    r->rax = answer.eax;
    r->rbx = answer.ebx;
    r->rcx = answer.ecx;
    r->rdx = answer.edx;
}

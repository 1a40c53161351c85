/*
 * What a PV kernel is told of the CPU. Features pass only if listed, since a new
 * one may need the hypervisor's help: those here need none, or only XSAVE.
 */
#include "kernel/pv/pv.h"

#define ALL 0xffffffffU

#define BASIC_LAST    0xd
#define EXTENDED_LAST 0x80000008

#define ECX_XSAVE_AVX  (BIT(26) | BIT(28))
#define ECX_OSXSAVE    BIT(27)
#define ECX_HYPERVISOR BIT(31)

static const struct leaf {
    u32 number;
    struct cpuid shown;
} leaves[] = {
    {0x0, {ALL, ALL, ALL, ALL}},
    /* ecx: SSE3 to AVX, AES, CX16, RDRAND. edx: no PSE, PGE, MCE, MTRR, SYSENTER or threads. */
    {0x1, {ALL, 0x0000ffff, 0x76d83203, 0x07898375}},
    {0x2, {ALL, ALL, ALL, ALL}},
    {0x4, {0x000003ff, ALL, ALL, ALL}}, /* caches, shared with nobody */
    /* ebx: FSGSBASE, BMI, AVX2, ERMS, AVX-512, ADX, SHA. ecx: vector extensions, RDPID. */
    {0x7, {0, 0xf1af0339, 0x00405f42, 0x00804110}},
    {0xd, {ALL, ALL, ALL, ALL}},
    {0x80000000, {ALL, ALL, ALL, ALL}},
    /* ecx: LAHF, ABM, SSE4A, PREFETCHW, XOP, FMA4, TBM. edx: SYSCALL, NX, RDTSCP, long mode. */
    {0x80000001, {ALL, 0, 0x002109e1, 0x29d18b75}},
    {0x80000002, {ALL, ALL, ALL, ALL}},
    {0x80000003, {ALL, ALL, ALL, ALL}},
    {0x80000004, {ALL, ALL, ALL, ALL}},
    {0x80000005, {ALL, ALL, ALL, ALL}},
    {0x80000006, {ALL, ALL, ALL, ALL}},
    {0x80000007, {0, 0, 0, 0x100}},  /* invariant TSC */
    {0x80000008, {0xff, 0x5, 0, 0}}, /* physical address bits */
};

static struct cpuid filtered(u32 number, u32 subleaf)
{
    for (const struct leaf *leaf = leaves; leaf < leaves + COUNT_OF(leaves); leaf++) {
        if (leaf->number == number && number <= cpuid(number & BIT(31), 0).eax) {
            struct cpuid real = cpuid(number, subleaf);
            return (struct cpuid){real.eax & leaf->shown.eax, real.ebx & leaf->shown.ebx,
                                  real.ecx & leaf->shown.ecx, real.edx & leaf->shown.edx};
        }
    }
    return (struct cpuid){0};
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

    memcpy(&answer.ebx, name, 4);
    memcpy(&answer.ecx, name + 4, 4);
    memcpy(&answer.edx, name + 8, 4);
    return answer;
}

struct cpuid pv_cpuid(const struct pv_vcpu *pv, u32 leaf, u32 subleaf)
{
    struct cpuid answer = filtered(leaf, subleaf);

    switch (leaf) {
    case 0x0:
        answer.eax = MIN(answer.eax, BASIC_LAST);
        break;
    case 0x1:
        answer.ebx |= pv->vcpu->id << 24;
        answer.ecx |= ECX_HYPERVISOR | (features.xsave ? ECX_OSXSAVE : 0);
        answer.ecx &= features.xsave ? ALL : ~ECX_XSAVE_AVX;
        break;
    case 0x7:
        return subleaf ? (struct cpuid){0} : answer;
    case 0xd:
        return xsave_leaf(answer, subleaf);
    case CPUID_XEN:
        return signature(CPUID_XEN + 2, "XenVMMXenVMM");
    case CPUID_XEN + 1:
        answer.eax = XEN_VERSION;
        break;
    case CPUID_XEN + 2:
        answer.eax = 1; /* hypercall page */
        break;
    case CPUID_THIMBLE:
        return signature(CPUID_THIMBLE + 1, THIMBLE_SIGNATURE);
    case CPUID_THIMBLE + 1:
        answer.eax = THIMBLE_CALLS;
        break;
    case 0x80000000:
        answer.eax = MIN(answer.eax, EXTENDED_LAST);
        break;
    case 0x80000008:
        answer.eax |= 48 << 8; /* virtual address bits */
        break;
    default:
        break;
    }
    return answer;
}

/*
 * What a guest is told of the CPU. A bit passes only if it is listed here, because a new feature
 * may bring registers that nobody switches or instructions that need our help. Those here need
 * nothing, or only XSAVE. The guest's kind then adds what is its own.
 */
#include "kernel/domain/cpuid.h"
#include "kernel/domain/kind.h"
#include "kernel/lib/x86_cpuid.h"
#include "kernel/speculation.h"

#define EVERY_BIT UINT32_MAX
#define WHOLE_LEAF                                                                                 \
    {                                                                                              \
        .eax = EVERY_BIT, .ebx = EVERY_BIT, .ecx = EVERY_BIT, .edx = EVERY_BIT                     \
    }

#define LINEAR_ADDRESS_BITS 48 /* no guest gets five levels of page tables */

#define LEAF_1_ECX                                                                                 \
    (CPUID_1_ECX_SSE3 | CPUID_1_ECX_PCLMULQDQ | CPUID_1_ECX_SSSE3 | CPUID_1_ECX_FMA |              \
     CPUID_1_ECX_CMPXCHG16B | CPUID_1_ECX_SSE4_1 | CPUID_1_ECX_SSE4_2 | CPUID_1_ECX_MOVBE |        \
     CPUID_1_ECX_POPCNT | CPUID_1_ECX_AESNI | CPUID_1_ECX_F16C | CPUID_1_ECX_RDRAND)

/* These are in edx of both leaves of features. A guest has no machine checks or threads. */
#define COMMON_EDX                                                                                 \
    (CPUID_1_EDX_FPU | CPUID_1_EDX_DE | CPUID_1_EDX_TSC | CPUID_1_EDX_MSR | CPUID_1_EDX_PAE |      \
     CPUID_1_EDX_CX8 | CPUID_1_EDX_APIC | CPUID_1_EDX_CMOV | CPUID_1_EDX_PAT | CPUID_1_EDX_MMX |   \
     CPUID_1_EDX_FXSR)
#define LEAF_1_EDX (COMMON_EDX | CPUID_1_EDX_CLFSH | CPUID_1_EDX_SSE | CPUID_1_EDX_SSE2)

/* The counts of CPUs that share a cache are left out, so each vCPU seems to have its own. */
#define LEAF_4_EAX                                                                                 \
    (CPUID_4_EAX_TYPE | CPUID_4_EAX_LEVEL | CPUID_4_EAX_SELF_INITIALISING |                        \
     CPUID_4_EAX_FULLY_ASSOCIATIVE)

#define LEAF_7_EBX                                                                                 \
    (CPUID_7_EBX_FSGSBASE | CPUID_7_EBX_BMI1 | CPUID_7_EBX_HLE | CPUID_7_EBX_AVX2 |                \
     CPUID_7_EBX_BMI2 | CPUID_7_EBX_ERMS | CPUID_7_EBX_AVX512F | CPUID_7_EBX_AVX512DQ |            \
     CPUID_7_EBX_RDSEED | CPUID_7_EBX_ADX | CPUID_7_EBX_AVX512_IFMA | CPUID_7_EBX_CLFLUSHOPT |     \
     CPUID_7_EBX_CLWB | CPUID_7_EBX_AVX512CD | CPUID_7_EBX_SHA | CPUID_7_EBX_AVX512BW |            \
     CPUID_7_EBX_AVX512VL)
#define LEAF_7_ECX                                                                                 \
    (CPUID_7_ECX_AVX512_VBMI | CPUID_7_ECX_AVX512_VBMI2 | CPUID_7_ECX_GFNI | CPUID_7_ECX_VAES |    \
     CPUID_7_ECX_VPCLMULQDQ | CPUID_7_ECX_AVX512_VNNI | CPUID_7_ECX_AVX512_BITALG |                \
     CPUID_7_ECX_AVX512_VPOPCNTDQ | CPUID_7_ECX_RDPID)
#define LEAF_7_EDX                                                                                 \
    (CPUID_7_EDX_FSRM | CPUID_7_EDX_AVX512_VP2INTERSECT | CPUID_7_EDX_SERIALIZE |                  \
     CPUID_7_EDX_AVX512_FP16 | INTEL_MD_CLEAR | INTEL_ARCH_CAPABILITIES)

#define LEAF_EXT1_ECX                                                                              \
    (CPUID_EXT1_ECX_LAHF_SAHF | CPUID_EXT1_ECX_ABM | CPUID_EXT1_ECX_SSE4A |                        \
     CPUID_EXT1_ECX_MISALIGNED_SSE | CPUID_EXT1_ECX_PREFETCHW | CPUID_EXT1_ECX_XOP |               \
     CPUID_EXT1_ECX_FMA4 | CPUID_EXT1_ECX_TBM)
#define LEAF_EXT1_EDX                                                                              \
    (COMMON_EDX | CPUID_EXT1_EDX_SYSCALL | CPUID_EXT1_EDX_NX | CPUID_EXT1_EDX_MMX_EXT |            \
     CPUID_EXT1_EDX_RDTSCP | CPUID_EXT1_EDX_LM)

#define LEAF_EXT8_EBX                                                                              \
    (CPUID_EXT8_EBX_CLZERO | CPUID_EXT8_EBX_RSTR_FP_ERR_PTRS | AMD_SSB_NO | AMD_BTC_NO)

/* What the CPU is immune to, and that VERW, which a guest may use, clears its buffers. */
#define LEAF_EXT21_EAX (CPUID_EXT21_EAX_VERW_CLEAR | CPUID_EXT21_EAX_SRSO_NO)
#define LEAF_EXT21_ECX                                                                             \
    (CPUID_EXT21_ECX_TSA_SQ_NO | CPUID_EXT21_ECX_TSA_L1_NO | CPUID_EXT21_ECX_TSA_FILL_NO)

/* What the CPU is immune to and how it behaves, but no control: guests have none of those MSRs. */
#define CAPS_FOR_GUESTS                                                                            \
    (CAPS_RDCL_NO | CAPS_RSBA | CAPS_SSB_NO | CAPS_MDS_NO | CAPS_PSCHANGE_MC_NO | CAPS_TAA_NO |    \
     CAPS_SBDR_SSDP_NO | CAPS_FBSDP_NO | CAPS_PSDP_NO | CAPS_FB_CLEAR | CAPS_RRSBA | CAPS_BHI_NO | \
     CAPS_PBRSB_NO | CAPS_GDS_NO | CAPS_RFDS_NO | CAPS_RFDS_CLEAR | CAPS_ITS_NO)

struct leaf {
    struct cpuid passed;                       /* the bits that the guest gets from the real CPU */
    void (*adjust)(struct cpuid_query *query); /* optional: what a mask cannot say */
};

static void limit_basic_leaves(struct cpuid_query *query)
{
    query->answer.eax = MIN(query->real.eax, CPUID_XSAVE_STATE);
}

static void limit_extended_leaves(struct cpuid_query *query)
{
    if (query->real.eax >= CPUID_EXTENDED_FEATURES_2)
        query->answer.eax = CPUID_EXTENDED_FEATURES_2;
    else
        query->answer.eax = MIN(query->real.eax, CPUID_ADDRESS_SIZES);
}

static void add_features(struct cpuid_query *query)
{
    query->answer.ebx |= query->vcpu->id << CPUID_1_EBX_APIC_ID_SHIFT;
    query->answer.ecx |= CPUID_1_ECX_HYPERVISOR;
    if (features.xsave)
        query->answer.ecx |= CPUID_1_ECX_XSAVE | CPUID_1_ECX_OSXSAVE;
    if (features.xsave && !defences.without_avx)
        query->answer.ecx |= query->real.ecx & CPUID_1_ECX_AVX;
}

static void hide_later_subleaves(struct cpuid_query *query)
{
    if (query->subleaf)
        query->answer = (struct cpuid){0};
}

/*
 * A guest learns only of the components that we switch. It gets neither XSAVES nor XSAVEC,
 * because Bochs misreports the compacted size, and Linux then drops AVX.
 */
static void describe_xsave(struct cpuid_query *query)
{
    struct cpuid real = query->real;

    if (query->subleaf == CPUID_D_COMPONENTS)
        query->answer = (struct cpuid){.eax = features.xsave, .ebx = real.ebx, .ecx = real.ecx};
    else if (query->subleaf == CPUID_D_INSTRUCTIONS)
        query->answer.eax = real.eax & (CPUID_D_1_EAX_XSAVEOPT | CPUID_D_1_EAX_XGETBV1);
    else if (query->subleaf < CPUID_D_SUBLEAVES && (features.xsave & BIT(query->subleaf)))
        query->answer = real;
}

static void add_linear_bits(struct cpuid_query *query)
{
    query->answer.eax |= LINEAR_ADDRESS_BITS << CPUID_EXT8_EAX_LINEAR_BITS_SHIFT;
}

static void name_thimble(struct cpuid_query *query)
{
    query->answer = cpuid_signature(CPUID_THIMBLE_CALLS, THIMBLE_SIGNATURE);
}

static void list_hypercalls(struct cpuid_query *query)
{
    query->answer.eax = THIMBLE_CALLS;
}

/* There is a table for each range of leaves. A leaf without a row is all zeros. */

/* clang-format off */
static const struct leaf basic_leaves[] = {
    [CPUID_VENDOR] = {
        .passed = WHOLE_LEAF,
        .adjust = limit_basic_leaves,
    },
    [CPUID_FEATURES] = {
        .passed.eax = EVERY_BIT,
        .passed.ebx = CPUID_1_EBX_BRAND_INDEX | CPUID_1_EBX_CLFLUSH_SIZE,
        .passed.ecx = LEAF_1_ECX,
        .passed.edx = LEAF_1_EDX,
        .adjust = add_features,
    },
    [CPUID_CACHE_DESCRIPTORS] = {.passed = WHOLE_LEAF},
    [CPUID_CACHE_PARAMETERS] = {
        .passed = {.eax = LEAF_4_EAX, .ebx = EVERY_BIT, .ecx = EVERY_BIT, .edx = EVERY_BIT},
    },
    [CPUID_STRUCTURED_FEATURES] = {
        .passed = {.ebx = LEAF_7_EBX, .ecx = LEAF_7_ECX, .edx = LEAF_7_EDX},
        .adjust = hide_later_subleaves,
    },
    [CPUID_XSAVE_STATE] = {.adjust = describe_xsave},
};

#define THIMBLE(leaf) ((leaf) - CPUID_THIMBLE)
static const struct leaf thimble_leaves[] = {
    [THIMBLE(CPUID_THIMBLE)] = {.adjust = name_thimble},
    [THIMBLE(CPUID_THIMBLE_CALLS)] = {.adjust = list_hypercalls},
};

#define EXTENDED(leaf) ((leaf) - CPUID_EXTENDED)
static const struct leaf extended_leaves[] = {
    [EXTENDED(CPUID_EXTENDED)] = {
        .passed = WHOLE_LEAF,
        .adjust = limit_extended_leaves,
    },
    [EXTENDED(CPUID_EXTENDED_FEATURES)] = {
        .passed = {.eax = EVERY_BIT, .ecx = LEAF_EXT1_ECX, .edx = LEAF_EXT1_EDX},
    },
    [EXTENDED(CPUID_BRAND_STRING_1)] = {.passed = WHOLE_LEAF},
    [EXTENDED(CPUID_BRAND_STRING_2)] = {.passed = WHOLE_LEAF},
    [EXTENDED(CPUID_BRAND_STRING_3)] = {.passed = WHOLE_LEAF},
    [EXTENDED(CPUID_L1_CACHE_AND_TLB)] = {.passed = WHOLE_LEAF},
    [EXTENDED(CPUID_L2_CACHE_AND_TLB)] = {.passed = WHOLE_LEAF},
    [EXTENDED(CPUID_ADVANCED_POWER)] = {.passed.edx = CPUID_EXT7_EDX_INVARIANT_TSC},
    [EXTENDED(CPUID_ADDRESS_SIZES)] = {
        .passed = {.eax = CPUID_EXT8_EAX_PHYSICAL_BITS, .ebx = LEAF_EXT8_EBX},
        .adjust = add_linear_bits,
    },
    [EXTENDED(CPUID_EXTENDED_FEATURES_2)] = {
        .passed = {.eax = LEAF_EXT21_EAX, .ecx = LEAF_EXT21_ECX},
    },
};
/* clang-format on */

static const struct leaf *find_leaf(u32 number)
{
    static const struct leaf zeros;

    if (number < COUNT_OF(basic_leaves))
        return &basic_leaves[number];
    if (THIMBLE(number) < COUNT_OF(thimble_leaves))
        return &thimble_leaves[THIMBLE(number)];
    if (EXTENDED(number) < COUNT_OF(extended_leaves))
        return &extended_leaves[EXTENDED(number)];
    return &zeros;
}

void vcpu_cpuid(const struct vcpu *self, struct registers *r)
{
    const struct leaf *leaf = find_leaf(r->rax);
    struct cpuid real = cpuid_if_present(r->rax, r->rcx);
    struct cpuid_query query = {
        .vcpu = self,
        .leaf = r->rax,
        .subleaf = r->rcx,
        .real = real,
        .answer.eax = real.eax & leaf->passed.eax,
        .answer.ebx = real.ebx & leaf->passed.ebx,
        .answer.ecx = real.ecx & leaf->passed.ecx,
        .answer.edx = real.edx & leaf->passed.edx,
    };

    if (leaf->adjust)
        leaf->adjust(&query);
    self->domain->kind->cpuid(&query);
    r->rax = query.answer.eax;
    r->rbx = query.answer.ebx;
    r->rcx = query.answer.ecx;
    r->rdx = query.answer.edx;
}

struct cpuid cpuid_signature(u32 last_leaf, const char *name)
{
    struct cpuid answer = {.eax = last_leaf};

    memcpy((u8 *)&answer + offsetof(struct cpuid, ebx), name, CPUID_SIGNATURE_SIZE);
    return answer;
}

u64 guest_arch_capabilities(void)
{
    return cpu_facts.capabilities & CAPS_FOR_GUESTS;
}

/*
 * CPUID's leaves and bits, as far as Thimble uses them: Intel SDM volume 2, CPUID, and AMD APM
 * volume 3, appendix E. A bit's name holds its leaf and register; EXT1 is leaf 0x80000001.
 * mm/defences.h has the bits that concern speculation in leaves 7 and 0x80000008.
 *
 * No header that guests include may include this one, because guests choose such names freely.
 */
#pragma once

#include "kernel/lib/x86.h"

#define CPUID_VENDOR              0x0 /* eax is the last basic leaf */
#define CPUID_FEATURES            0x1
#define CPUID_CACHE_DESCRIPTORS   0x2
#define CPUID_CACHE_PARAMETERS    0x4
#define CPUID_POWER               0x6
#define CPUID_STRUCTURED_FEATURES 0x7
#define CPUID_XSAVE_STATE         0xd
#define CPUID_TLB_PARAMETERS      0x18
#define CPUID_HYPERVISOR          0x40000000
#define CPUID_EXTENDED            0x80000000 /* eax is the last extended leaf */
#define CPUID_EXTENDED_FEATURES   0x80000001
#define CPUID_BRAND_STRING_1      0x80000002
#define CPUID_BRAND_STRING_2      0x80000003
#define CPUID_BRAND_STRING_3      0x80000004
#define CPUID_L1_CACHE_AND_TLB    0x80000005
#define CPUID_L2_CACHE_AND_TLB    0x80000006
#define CPUID_ADVANCED_POWER      0x80000007
#define CPUID_ADDRESS_SIZES       0x80000008
#define CPUID_SVM_FEATURES        0x8000000a
#define CPUID_EXTENDED_FEATURES_2 0x80000021

#define CPUID_SIGNATURE_SIZE 12 /* of a hypervisor's name, in ebx, ecx and edx */

/* CPUID_FEATURES */
#define CPUID_1_EAX_MODEL(eax)           ((eax) >> 4 & 0xf)
#define CPUID_1_EAX_FAMILY(eax)          ((eax) >> 8 & 0xf)
#define CPUID_1_EAX_EXTENDED_MODEL(eax)  ((eax) >> 16 & 0xf)
#define CPUID_1_EAX_EXTENDED_FAMILY(eax) ((eax) >> 20 & 0xff)

#define CPUID_1_EBX_BRAND_INDEX   0x00ff
#define CPUID_1_EBX_CLFLUSH_SIZE  0xff00
#define CPUID_1_EBX_APIC_ID_SHIFT 24

#define CPUID_1_ECX_SSE3         BIT(0)
#define CPUID_1_ECX_PCLMULQDQ    BIT(1)
#define CPUID_1_ECX_VMX          BIT(5)
#define CPUID_1_ECX_SSSE3        BIT(9)
#define CPUID_1_ECX_FMA          BIT(12)
#define CPUID_1_ECX_CMPXCHG16B   BIT(13)
#define CPUID_1_ECX_PCID         BIT(17)
#define CPUID_1_ECX_SSE4_1       BIT(19)
#define CPUID_1_ECX_SSE4_2       BIT(20)
#define CPUID_1_ECX_X2APIC       BIT(21)
#define CPUID_1_ECX_MOVBE        BIT(22)
#define CPUID_1_ECX_POPCNT       BIT(23)
#define CPUID_1_ECX_TSC_DEADLINE BIT(24)
#define CPUID_1_ECX_AESNI        BIT(25)
#define CPUID_1_ECX_XSAVE        BIT(26)
#define CPUID_1_ECX_OSXSAVE      BIT(27)
#define CPUID_1_ECX_AVX          BIT(28)
#define CPUID_1_ECX_F16C         BIT(29)
#define CPUID_1_ECX_RDRAND       BIT(30)
#define CPUID_1_ECX_HYPERVISOR   BIT(31)

#define CPUID_1_EDX_FPU   BIT(0)
#define CPUID_1_EDX_DE    BIT(2)
#define CPUID_1_EDX_PSE   BIT(3)
#define CPUID_1_EDX_TSC   BIT(4)
#define CPUID_1_EDX_MSR   BIT(5)
#define CPUID_1_EDX_PAE   BIT(6)
#define CPUID_1_EDX_CX8   BIT(8)
#define CPUID_1_EDX_APIC  BIT(9)
#define CPUID_1_EDX_SEP   BIT(11)
#define CPUID_1_EDX_MTRR  BIT(12)
#define CPUID_1_EDX_PGE   BIT(13)
#define CPUID_1_EDX_CMOV  BIT(15)
#define CPUID_1_EDX_PAT   BIT(16)
#define CPUID_1_EDX_CLFSH BIT(19)
#define CPUID_1_EDX_MMX   BIT(23)
#define CPUID_1_EDX_FXSR  BIT(24)
#define CPUID_1_EDX_SSE   BIT(25)
#define CPUID_1_EDX_SSE2  BIT(26)
#define CPUID_1_EDX_HTT   BIT(28) /* a socket may hold several CPUs */

/* CPUID_CACHE_PARAMETERS */
#define CPUID_4_EAX_TYPE              0x1f
#define CPUID_4_EAX_LEVEL             0xe0
#define CPUID_4_EAX_SELF_INITIALISING BIT(8)
#define CPUID_4_EAX_FULLY_ASSOCIATIVE BIT(9)

/* CPUID_POWER */
#define CPUID_6_EAX_ARAT BIT(2) /* the APIC's timer runs in every halt */

/* CPUID_STRUCTURED_FEATURES, subleaf 0 */
#define CPUID_7_EBX_FSGSBASE    BIT(0)
#define CPUID_7_EBX_TSC_ADJUST  BIT(1)
#define CPUID_7_EBX_BMI1        BIT(3)
#define CPUID_7_EBX_HLE         BIT(4)
#define CPUID_7_EBX_AVX2        BIT(5)
#define CPUID_7_EBX_SMEP        BIT(7)
#define CPUID_7_EBX_BMI2        BIT(8)
#define CPUID_7_EBX_ERMS        BIT(9)
#define CPUID_7_EBX_INVPCID     BIT(10)
#define CPUID_7_EBX_RTM         BIT(11)
#define CPUID_7_EBX_AVX512F     BIT(16)
#define CPUID_7_EBX_AVX512DQ    BIT(17)
#define CPUID_7_EBX_RDSEED      BIT(18)
#define CPUID_7_EBX_ADX         BIT(19)
#define CPUID_7_EBX_SMAP        BIT(20)
#define CPUID_7_EBX_AVX512_IFMA BIT(21)
#define CPUID_7_EBX_CLFLUSHOPT  BIT(23)
#define CPUID_7_EBX_CLWB        BIT(24)
#define CPUID_7_EBX_AVX512CD    BIT(28)
#define CPUID_7_EBX_SHA         BIT(29)
#define CPUID_7_EBX_AVX512BW    BIT(30)
#define CPUID_7_EBX_AVX512VL    BIT(31)

#define CPUID_7_ECX_AVX512_VBMI      BIT(1)
#define CPUID_7_ECX_AVX512_VBMI2     BIT(6)
#define CPUID_7_ECX_GFNI             BIT(8)
#define CPUID_7_ECX_VAES             BIT(9)
#define CPUID_7_ECX_VPCLMULQDQ       BIT(10)
#define CPUID_7_ECX_AVX512_VNNI      BIT(11)
#define CPUID_7_ECX_AVX512_BITALG    BIT(12)
#define CPUID_7_ECX_AVX512_VPOPCNTDQ BIT(14)
#define CPUID_7_ECX_RDPID            BIT(22)

#define CPUID_7_EDX_FSRM                BIT(4)
#define CPUID_7_EDX_AVX512_VP2INTERSECT BIT(8)
#define CPUID_7_EDX_SERIALIZE           BIT(14)
#define CPUID_7_EDX_AVX512_FP16         BIT(23)

/* CPUID_XSAVE_STATE. Each later subleaf describes the state component of its number. */
#define CPUID_D_COMPONENTS   0 /* subleaves */
#define CPUID_D_INSTRUCTIONS 1
#define CPUID_D_SUBLEAVES    64

#define CPUID_D_1_EAX_XSAVEOPT BIT(0)
#define CPUID_D_1_EAX_XGETBV1  BIT(2)

/* CPUID_TLB_PARAMETERS. Each subleaf describes one TLB, and ecx counts its sets. */
#define CPUID_18_EBX_4K_PAGES  BIT(0)
#define CPUID_18_EBX_WAYS(ebx) ((ebx) >> 16)

/* CPUID_EXTENDED_FEATURES. AMD repeats much of leaf 1's edx here, in the same places. */
#define CPUID_EXT1_ECX_LAHF_SAHF      BIT(0)
#define CPUID_EXT1_ECX_SVM            BIT(2)
#define CPUID_EXT1_ECX_ABM            BIT(5)
#define CPUID_EXT1_ECX_SSE4A          BIT(6)
#define CPUID_EXT1_ECX_MISALIGNED_SSE BIT(7)
#define CPUID_EXT1_ECX_PREFETCHW      BIT(8)
#define CPUID_EXT1_ECX_XOP            BIT(11)
#define CPUID_EXT1_ECX_FMA4           BIT(16)
#define CPUID_EXT1_ECX_TBM            BIT(21)

#define CPUID_EXT1_EDX_SYSCALL BIT(11)
#define CPUID_EXT1_EDX_NX      BIT(20)
#define CPUID_EXT1_EDX_MMX_EXT BIT(22)
#define CPUID_EXT1_EDX_RDTSCP  BIT(27)
#define CPUID_EXT1_EDX_LM      BIT(29)

/* CPUID_L2_CACHE_AND_TLB */
#define CPUID_EXT6_EBX_DTLB_4K_ENTRIES(ebx) ((ebx) >> 16 & 0xfff)

/* CPUID_ADVANCED_POWER */
#define CPUID_EXT7_EDX_INVARIANT_TSC BIT(8)

/* CPUID_ADDRESS_SIZES */
#define CPUID_EXT8_EAX_PHYSICAL_BITS     0xff
#define CPUID_EXT8_EAX_LINEAR_BITS_SHIFT 8

#define CPUID_EXT8_EBX_CLZERO           BIT(0)
#define CPUID_EXT8_EBX_RSTR_FP_ERR_PTRS BIT(2)

/* CPUID_SVM_FEATURES */
#define CPUID_EXTA_EDX_NP            BIT(0) /* nested paging */
#define CPUID_EXTA_EDX_NRIPS         BIT(3) /* an exit gives the next instruction's address */
#define CPUID_EXTA_EDX_FLUSH_BY_ASID BIT(6)
#define CPUID_EXTA_EDX_PAUSE_FILTER  BIT(10)

/* CPUID_EXTENDED_FEATURES_2. A name that ends in NO is an attack to which the CPU is immune. */
#define CPUID_EXT21_EAX_VERW_CLEAR BIT(5)
#define CPUID_EXT21_EAX_SRSO_NO    BIT(29)

#define CPUID_EXT21_ECX_TSA_SQ_NO   BIT(1)
#define CPUID_EXT21_ECX_TSA_L1_NO   BIT(2)
#define CPUID_EXT21_ECX_TSA_FILL_NO BIT(7)

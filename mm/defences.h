/*
 * Which defences against speculative leaks a CPU needs. The choice depends on nothing but what
 * the CPU says of itself, so the host tests it on a table of real ones. See
 * docs/inside/defences.md.
 */
#pragma once

#include "mm/options.h"

/* CPUID leaf 7, edx. Intel SDM volume 2, CPUID. */
#define INTEL_MD_CLEAR          BIT(10)
#define INTEL_IBPB              BIT(26) /* and IBRS */
#define INTEL_STIBP             BIT(27)
#define INTEL_L1D_FLUSH         BIT(28)
#define INTEL_ARCH_CAPABILITIES BIT(29)
#define INTEL_SSBD              BIT(31)

/* IA32_ARCH_CAPABILITIES. A name that ends in NO is an attack to which the CPU is immune. */
#define CAPS_RDCL_NO        BIT(0) /* Meltdown, and so also L1TF */
#define CAPS_IBRS_ALL       BIT(1)
#define CAPS_RSBA           BIT(2)
#define CAPS_SSB_NO         BIT(4)
#define CAPS_MDS_NO         BIT(5)
#define CAPS_PSCHANGE_MC_NO BIT(6) /* iTLB multihit */
#define CAPS_TAA_NO         BIT(8)
#define CAPS_SBDR_SSDP_NO   BIT(13)
#define CAPS_FBSDP_NO       BIT(14)
#define CAPS_PSDP_NO        BIT(15)
#define CAPS_FB_CLEAR       BIT(17)
#define CAPS_RRSBA          BIT(19)
#define CAPS_BHI_NO         BIT(20)
#define CAPS_PBRSB_NO       BIT(24)
#define CAPS_GDS_CTRL       BIT(25)
#define CAPS_GDS_NO         BIT(26)
#define CAPS_RFDS_NO        BIT(27)
#define CAPS_RFDS_CLEAR     BIT(28)
#define CAPS_ITS_NO         BIT(62)

/* CPUID leaf 0x80000008, ebx. AMD APM volume 3, appendix E. */
#define AMD_IBPB   BIT(12)
#define AMD_STIBP  BIT(15)
#define AMD_SSBD   BIT(24)
#define AMD_SSB_NO BIT(26)
#define AMD_BTC_NO BIT(29)

/* IA32_SPEC_CTRL */
#define SPEC_IBRS  BIT(0)
#define SPEC_STIBP BIT(1)
#define SPEC_SSBD  BIT(2)

struct cpu_facts {
    bool amd;
    bool tcg;     /* an emulator that never speculates */
    bool virtual; /* under another hypervisor, which owns the microcode and the real threads */
    bool tsx;
    unsigned family, model;
    u32 intel_bits, amd_bits;
    u64 capabilities; /* 0 without that MSR */
};

/* What can be wiped from a CPU. */
enum scrub {
    SCRUB_BRANCHES = BIT(0),       /* IBPB */
    SCRUB_RETURNS = BIT(1),        /* the stack of predicted returns */
    SCRUB_L1D = BIT(2),            /* by the CPU's own command */
    SCRUB_L1D_BY_READING = BIT(3), /* for microcode that lacks it */
    SCRUB_BUFFERS = BIT(4),        /* VERW */
};
#define SCRUB_PREDICTORS (SCRUB_BRANCHES | SCRUB_RETURNS)
#define SCRUB_DATA       (SCRUB_L1D | SCRUB_L1D_BY_READING | SCRUB_BUFFERS)

struct defences {
    unsigned between_domains; /* enum scrub */
    unsigned before_halt;     /* what a sibling thread would inherit */
    u64 spec_ctrl;            /* bits of that MSR that stay set */
    bool idle_siblings;
    bool small_nested_pages;
    bool without_avx;     /* Downfall has no other cure but microcode */
    bool downfall_cure;   /* the microcode has one, which firmware may have turned off */
    bool zenbleed_bit;    /* a switch of Zen 2's that does what its microcode would */
    bool meltdown_immune; /* which decides xpti=default */
    bool old_microcode;   /* it lacks a defence for which there is no substitute */
};

extern struct defences defences; /* this machine's */

struct defences defences_choose(const struct cpu_facts *cpu, enum spec_ctrl wanted,
                                enum tristate smt);

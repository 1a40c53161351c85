#include "mm/defences.h"

enum { FAMILY_CORE = 6, FAMILY_ZEN_1_AND_2 = 0x17, FAMILY_ZEN_3_AND_4 = 0x19 };

struct defences defences;

/* Only Intel's CPUs have these faults, and one that does not deny a fault is taken to have it. */
static bool suffers(const struct cpu_facts *cpu, u64 denial)
{
    return !cpu->amd && !(cpu->capabilities & denial);
}

/* MDS, and TAA, which reads the same buffers through an aborted transaction. */
static bool leaks_buffers(const struct cpu_facts *cpu)
{
    return suffers(cpu, CAPS_MDS_NO) || (cpu->tsx && suffers(cpu, CAPS_TAA_NO));
}

/* Microcode that cures it, as it does by default, also announces a control for the cure. */
static bool has_downfall(const struct cpu_facts *cpu)
{
    /* The models from Skylake to Rocket Lake. */
    static const u8 models[] = {0x4e, 0x55, 0x5e, 0x6a, 0x6c, 0x7e, 0x8c,
                                0x8d, 0x8e, 0x9e, 0xa5, 0xa6, 0xa7};

    for (unsigned i = 0; i < COUNT_OF(models); i++)
        if (cpu->family == FAMILY_CORE && cpu->model == models[i])
            return suffers(cpu, CAPS_GDS_NO | CAPS_GDS_CTRL);
    return false;
}

/* The other models of its family are Zen 1. */
static bool is_zen_2(const struct cpu_facts *cpu)
{
    return cpu->amd && cpu->family == FAMILY_ZEN_1_AND_2 && cpu->model >= 0x30 &&
           (cpu->model < 0x50 || cpu->model >= 0x60);
}

/* Returns and buffers cost little to wipe, and every CPU has the instructions. */
static unsigned choose_scrubs(const struct cpu_facts *cpu, bool all)
{
    unsigned scrubs = SCRUB_RETURNS | SCRUB_BUFFERS;
    bool l1tf = suffers(cpu, CAPS_RDCL_NO);

    if ((cpu->intel_bits & INTEL_IBPB) || (cpu->amd_bits & AMD_IBPB))
        scrubs |= SCRUB_BRANCHES;
    if ((cpu->intel_bits & INTEL_L1D_FLUSH) && (l1tf || all))
        scrubs |= SCRUB_L1D;
    else if (l1tf)
        scrubs |= SCRUB_L1D_BY_READING;
    return scrubs;
}

/*
 * Either bit keeps a thread from steering its sibling's branches. On Intel, STIBP is slow,
 * and a CPU that would need it leaks more than branches across threads anyway.
 */
static u64 choose_spec_ctrl(const struct cpu_facts *cpu, bool all)
{
    bool stibp = (cpu->intel_bits & INTEL_STIBP) || (cpu->amd_bits & AMD_STIBP);
    bool ssbd = (cpu->intel_bits & INTEL_SSBD) || (cpu->amd_bits & AMD_SSBD);
    bool enhanced =
        !cpu->amd && (cpu->intel_bits & INTEL_IBPB) && (cpu->capabilities & CAPS_IBRS_ALL);

    return (enhanced ? SPEC_IBRS : 0) | (stibp && (cpu->amd || all) ? SPEC_STIBP : 0) |
           (ssbd && all ? SPEC_SSBD : 0);
}

/* A thread that halts hands its half of the core over: its returns, or the traces of its stores. */
static unsigned choose_before_halt(const struct cpu_facts *cpu)
{
    if (!cpu->amd || cpu->family < FAMILY_ZEN_1_AND_2)
        return 0;
    return cpu->family < FAMILY_ZEN_3_AND_4 ? SCRUB_RETURNS : SCRUB_BUFFERS;
}

struct defences defences_choose(const struct cpu_facts *cpu, enum spec_ctrl wanted,
                                enum tristate smt)
{
    struct defences chosen = {.idle_siblings = smt == TRI_OFF,
                              .meltdown_immune = !suffers(cpu, CAPS_RDCL_NO)};
    bool all = wanted == SPEC_CTRL_ALL, bare = !cpu->virtual;

    if (wanted == SPEC_CTRL_OFF || (cpu->tcg && !all))
        return chosen;
    chosen.between_domains = choose_scrubs(cpu, all);
    chosen.spec_ctrl = choose_spec_ctrl(cpu, all);
    chosen.small_nested_pages = all || suffers(cpu, CAPS_PSCHANGE_MC_NO);
    chosen.old_microcode =
        !cpu->tcg && (!(chosen.between_domains & SCRUB_BRANCHES) ||
                      (leaks_buffers(cpu) && !(cpu->intel_bits & INTEL_MD_CLEAR)));

    /* With such microcode a domain can read the same registers by other ways, AVX or not. */
    chosen.without_avx = bare && has_downfall(cpu) && !chosen.old_microcode;
    chosen.downfall_cure = bare && (cpu->capabilities & CAPS_GDS_CTRL);
    chosen.zenbleed_bit = bare && is_zen_2(cpu);

    /* No scrub helps against a domain that runs on the same core at the same time. */
    if (smt == TRI_AUTO && bare)
        chosen.idle_siblings = suffers(cpu, CAPS_RDCL_NO) || leaks_buffers(cpu) ||
                               !(chosen.spec_ctrl & (SPEC_IBRS | SPEC_STIBP));
    if (!chosen.idle_siblings)
        chosen.before_halt = choose_before_halt(cpu);
    return chosen;
}

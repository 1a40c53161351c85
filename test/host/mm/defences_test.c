/*
 * The choice of defences for real CPUs. Their CPUID and IA32_ARCH_CAPABILITIES are those in the
 * InstLatx64 collection of dumps, and so show the microcode of the day of each dump.
 */
#include "mm/defences.h"
#include "test/host/support.h"

#define USUAL (SCRUB_BRANCHES | SCRUB_RETURNS | SCRUB_BUFFERS)

#define INTEL(number, has_tsx, bits, caps)                                                         \
    {                                                                                              \
        .family = 6, .model = (number), .tsx = (has_tsx), .intel_bits = (bits),                    \
        .capabilities = (caps)                                                                     \
    }
#define AMD(family_number, number, leaf_7, bits)                                                   \
    {                                                                                              \
        .amd = true, .family = (family_number), .model = (number), .intel_bits = (leaf_7),         \
        .amd_bits = (bits)                                                                         \
    }

enum {
    HASWELL,
    SKYLAKE,
    CASCADE_LAKE,
    ICE_LAKE,
    TIGER_LAKE,
    SAPPHIRE_RAPIDS,
    RAPTOR_LAKE,
    PILEDRIVER,
    ZEN_1,
    ZEN_2,
    ZEN_3,
    ZEN_4,
    CPUS
};

static const struct cpu_facts cpus[CPUS] = {
    [HASWELL] = INTEL(0x3c, false, 0, 0),
    [SKYLAKE] = INTEL(0x5e, true, 0x9c002400, 0),
    [CASCADE_LAKE] = INTEL(0x55, true, 0xbc000400, 0x2b),
    [ICE_LAKE] = INTEL(0x7e, false, 0xbc000410, 0x2b),
    [TIGER_LAKE] = INTEL(0x8c, false, 0xfc100510, 0x6b),
    [SAPPHIRE_RAPIDS] = INTEL(0x8f, true, 0xffdd4430, 0xa8fdeb),
    [RAPTOR_LAKE] = INTEL(0xb7, false, 0xfc1c4410, 0xcc8fd6b),
    [PILEDRIVER] = AMD(0x15, 0x02, 0, 0),
    [ZEN_1] = AMD(0x17, 0x08, 0, 0x1007),
    [ZEN_2] = AMD(0x17, 0x71, 0, 0x010cb657),
    [ZEN_3] = AMD(0x19, 0x21, 0x10, 0x111ef657),
    [ZEN_4] = AMD(0x19, 0x61, 0x10000010, 0x791ef257),
};

/* clang-format off */
static const struct defences on_bare_metal[CPUS] = {
    [HASWELL] = {SCRUB_RETURNS | SCRUB_L1D_BY_READING | SCRUB_BUFFERS, .idle_siblings = true,
                 .small_nested_pages = true, .old_microcode = true},
    [SKYLAKE] = {USUAL | SCRUB_L1D, .idle_siblings = true, .small_nested_pages = true,
                 .without_avx = true},
    [CASCADE_LAKE] = {USUAL, .spec_ctrl = SPEC_IBRS, .idle_siblings = true /* for TAA */,
                      .small_nested_pages = true, .without_avx = true},
    [ICE_LAKE] = {USUAL, .spec_ctrl = SPEC_IBRS, .small_nested_pages = true, .without_avx = true},
    [TIGER_LAKE] = {USUAL, .spec_ctrl = SPEC_IBRS, .without_avx = true},
    [SAPPHIRE_RAPIDS] = {USUAL, .spec_ctrl = SPEC_IBRS},
    [RAPTOR_LAKE] = {USUAL, .spec_ctrl = SPEC_IBRS},
    [PILEDRIVER] = {SCRUB_RETURNS | SCRUB_BUFFERS, .idle_siblings = true, .old_microcode = true},
    [ZEN_1] = {USUAL, .idle_siblings = true /* for want of STIBP */},
    [ZEN_2] = {USUAL, SCRUB_RETURNS, SPEC_STIBP, .zenbleed_bit = true},
    [ZEN_3] = {USUAL, SCRUB_BUFFERS, SPEC_STIBP},
    [ZEN_4] = {USUAL, SCRUB_BUFFERS, SPEC_STIBP},
};
/* clang-format on */

static void assert_same(struct defences found, struct defences wanted)
{
    ck_assert_uint_eq(found.between_domains, wanted.between_domains);
    ck_assert_uint_eq(found.before_halt, wanted.before_halt);
    ck_assert_uint_eq(found.spec_ctrl, wanted.spec_ctrl);
    ck_assert_uint_eq(found.idle_siblings, wanted.idle_siblings);
    ck_assert_uint_eq(found.small_nested_pages, wanted.small_nested_pages);
    ck_assert_uint_eq(found.without_avx, wanted.without_avx);
    ck_assert_uint_eq(found.downfall_cure, wanted.downfall_cure);
    ck_assert_uint_eq(found.zenbleed_bit, wanted.zenbleed_bit);
    ck_assert_uint_eq(found.old_microcode, wanted.old_microcode);
}

static struct defences by_default(struct cpu_facts cpu)
{
    return defences_choose(&cpu, SPEC_CTRL_AUTO, TRI_AUTO);
}

START_TEST(each_cpu_gets_what_it_needs)
{
    assert_same(by_default(cpus[_i]), on_bare_metal[_i]);
}

START_TEST(under_kvm_the_scrubs_stay_and_the_rest_is_the_hosts)
{
    struct cpu_facts cpu = cpus[_i];

    cpu.virtual = true;
    ck_assert_uint_eq(by_default(cpu).between_domains, on_bare_metal[_i].between_domains);
    ck_assert(!by_default(cpu).idle_siblings && !by_default(cpu).without_avx &&
              !by_default(cpu).zenbleed_bit);
}

START_TEST(off_and_tcg_get_nothing)
{
    struct cpu_facts cpu = cpus[_i];

    assert_same(defences_choose(&cpu, SPEC_CTRL_OFF, TRI_AUTO), (struct defences){0});
    cpu.tcg = cpu.virtual = true;
    assert_same(by_default(cpu), (struct defences){0});
}

START_TEST(meltdown_is_known_even_with_the_defences_off)
{
    ck_assert_int_eq(defences_choose(&cpus[_i], SPEC_CTRL_OFF, TRI_AUTO).meltdown_immune,
                     _i != HASWELL && _i != SKYLAKE);
}

START_TEST(smt_is_obeyed)
{
    ck_assert(!defences_choose(&cpus[_i], SPEC_CTRL_AUTO, TRI_ON).idle_siblings);
    ck_assert(defences_choose(&cpus[_i], SPEC_CTRL_OFF, TRI_OFF).idle_siblings);
}

START_TEST(all_takes_whatever_is_offered_and_nothing_else)
{
    struct defences raptor = defences_choose(&cpus[RAPTOR_LAKE], SPEC_CTRL_ALL, TRI_AUTO);
    struct defences old = defences_choose(&cpus[PILEDRIVER], SPEC_CTRL_ALL, TRI_AUTO);

    ck_assert_uint_eq(raptor.between_domains, USUAL | SCRUB_L1D);
    ck_assert_uint_eq(raptor.spec_ctrl, SPEC_IBRS | SPEC_STIBP | SPEC_SSBD);
    ck_assert_uint_eq(old.between_domains, SCRUB_RETURNS | SCRUB_BUFFERS);
    ck_assert_uint_eq(old.spec_ctrl, 0);
}

START_TEST(microcode_that_cures_downfall_leaves_avx)
{
    struct cpu_facts cpu = cpus[TIGER_LAKE];

    cpu.capabilities |= CAPS_GDS_CTRL;
    ck_assert(!by_default(cpu).without_avx && by_default(cpu).downfall_cure);
}

START_TEST(an_msr_that_a_host_hides_is_not_written)
{
    struct cpu_facts cpu = cpus[CASCADE_LAKE];

    cpu.intel_bits &= ~(INTEL_IBPB | INTEL_STIBP | INTEL_SSBD);
    ck_assert_uint_eq(defences_choose(&cpu, SPEC_CTRL_ALL, TRI_AUTO).spec_ctrl, 0);
}

/* KVM sets that bit because it flushes before a nested entry. A PV guest makes none. */
START_TEST(kvms_leave_to_skip_the_flush_is_not_taken)
{
    struct cpu_facts cpu = cpus[SKYLAKE];

    cpu.virtual = true;
    cpu.capabilities = BIT(3) | CAPS_PSCHANGE_MC_NO;
    ck_assert(by_default(cpu).between_domains & SCRUB_L1D);
    ck_assert(!by_default(cpu).small_nested_pages);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_cpu_gets_what_it_needs, 0, CPUS);
    tcase_add_loop_test(tests, under_kvm_the_scrubs_stay_and_the_rest_is_the_hosts, 0, CPUS);
    tcase_add_loop_test(tests, off_and_tcg_get_nothing, 0, CPUS);
    tcase_add_loop_test(tests, meltdown_is_known_even_with_the_defences_off, 0, CPUS);
    tcase_add_loop_test(tests, smt_is_obeyed, 0, CPUS);
    tcase_add_test(tests, all_takes_whatever_is_offered_and_nothing_else);
    tcase_add_test(tests, microcode_that_cures_downfall_leaves_avx);
    tcase_add_test(tests, an_msr_that_a_host_hides_is_not_written);
    tcase_add_test(tests, kvms_leave_to_skip_the_flush_is_not_taken);
}

/* The model machine's audit runs throughout, with no allowance for a root of both roles. */
#include "exercises/checks.h"
#include "test/model/audit.h"

#define PRIVATE_SLOTS (BIT(0) | (BIT(WINDOW_SLOTS) - 1) << (SLOT_WINDOW - SLOT_M2P))
#define PUBLIC_SLOTS  (BIT(SLOT_SHARED - SLOT_M2P) | BIT(SLOT_ENTRY - SLOT_M2P))

static struct model_domain *domain;
static struct mmu *self;
static mfn_t table; /* pinned, so that it is validated only once */

/* vCPUs 0 and 1 run, on the CPUs of those numbers, and vCPU 2 does not. */
static void start(enum xpti_mode mode, bool pcid)
{
    world_init((struct mm_options){.invpcid = pcid});
    domain = world_add_domain(mode);
    self = &domain->vcpus[0].mmu;
    table = domain->first + (mfn_t)FIRST_FREE_FRAME;
    for (int cpu = 1; cpu >= 0; cpu--) {
        here = &machine.cpus[cpu];
        world_switch(&domain->vcpus[cpu]);
    }
    ck_assert_int_eq(frame_pin(self, table, FRAME_L4), 0);
}

/* A vCPU that runs sets its own roots, and vCPU 0 sets those of the other. */
static int set_root(unsigned vcpu, enum guest_mode mode, mfn_t root)
{
    struct mmu *mmu = &domain->vcpus[vcpu].mmu;

    here = &machine.cpus[mmu->tlb ? vcpu : 0];
    int error = mmu_set_root(mmu->tlb ? mmu : self, mmu, mode, root);
    here = &machine.cpus[0];
    audit_counts(domain);
    return error;
}

static void accept(unsigned vcpu, enum guest_mode mode, mfn_t root)
{
    int error = set_root(vcpu, mode, root);

    ck_assert_msg(!error, "vCPU %u was refused a %s root, with %d", vcpu,
                  mode == MODE_USER ? "user" : "kernel", error);
    ck_assert_uint_eq(domain->vcpus[vcpu].mmu.root[mode], root);
}

/* Which of the hypervisor's slots the table has as a kernel root would, from bit 0 for the M2P. */
static void expect_slots(u64 wanted)
{
    const pte_t *root = window_of(table);

    for (unsigned i = 0; i < SLOT_COUNT; i++) {
        pte_t entry = wanted & BIT(i) ? domain->space.slots[i] : 0;

        ck_assert_msg(root[SLOT_M2P + i] == entry, "slot %u holds %#lx, and should hold %#lx",
                      SLOT_M2P + i, root[SLOT_M2P + i], entry);
    }
}

static void run_in(enum guest_mode mode)
{
    mmu_set_mode(self, mode);
    world_exit_to_guest();
    world_settle();
    world_enter_hypervisor();
    mmu_set_mode(self, MODE_KERNEL);
}

static void use_as_kernel_root_once(void)
{
    accept(0, MODE_KERNEL, table);
    run_in(MODE_KERNEL);
    accept(0, MODE_KERNEL, domain->first);
}

START_TEST(a_former_kernel_root_shows_user_mode_nothing_private)
{
    start(XPTI_ON, _i % 2);
    use_as_kernel_root_once();
    accept(_i / 2, MODE_USER, table);
    expect_slots(PUBLIC_SLOTS);
    run_in(MODE_USER);
}

START_TEST(a_former_user_root_can_be_a_kernel_root_again)
{
    start(XPTI_ON, true);
    use_as_kernel_root_once();
    accept(0, MODE_USER, table);
    accept(0, MODE_USER, 0);
    accept(0, MODE_KERNEL, table);
    expect_slots(PUBLIC_SLOTS | PRIVATE_SLOTS);
}

static void expect_refusal(unsigned holder, enum guest_mode held, enum guest_mode asked)
{
    start(XPTI_ON, true);
    accept(holder, held, table);

    mfn_t before = self->root[asked];
    int error = set_root(0, asked, table);
    ck_assert_msg(error == -E_BUSY, "vCPU 0 got %d, not -E_BUSY, for a root of vCPU %u's", error,
                  holder);
    ck_assert_uint_eq(self->root[asked], before);
    expect_slots(PUBLIC_SLOTS | (held == MODE_KERNEL ? PRIVATE_SLOTS : 0));
}

START_TEST(a_kernel_root_of_any_vcpu_is_refused_as_a_user_root)
{
    expect_refusal(_i, MODE_KERNEL, MODE_USER);
}

START_TEST(a_user_root_of_any_vcpu_is_refused_as_a_kernel_root)
{
    expect_refusal(_i, MODE_USER, MODE_KERNEL);
}

START_TEST(vcpus_can_share_a_root_in_one_role_or_have_none)
{
    start(XPTI_ON, true);
    for (unsigned vcpu = 0; vcpu < WORLD_VCPUS; vcpu++)
        accept(vcpu, _i, table);
    accept(2, MODE_USER, 0);
    accept(2, MODE_KERNEL, 0);
    accept(0, MODE_USER, 0);
}

static const volatile pte_t *stepped;
static volatile unsigned steps, gaps;

static void after_instruction(int signal)
{
    (void)signal;
    steps++;
    gaps += !stepped[SLOT_SHARED] || !stepped[SLOT_ENTRY];
}

static void toggle_single_step(void)
{
    __asm__ volatile(
        "sub $128, %%rsp; pushf; xorq %0, (%%rsp); popf; add $128, %%rsp" ::"i"(FLAG_TF)
        : "cc", "memory");
}

START_TEST(a_root_that_another_cpu_runs_on_never_loses_the_hypervisor)
{
    start(XPTI_ON, true);
    use_as_kernel_root_once();
    accept(1, MODE_USER, table);
    machine.between = NULL;
    stepped = window_of(table);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = after_instruction}, NULL);

    toggle_single_step();
    int error = mmu_set_root(self, &domain->vcpus[2].mmu, MODE_USER, table);
    toggle_single_step();
    ck_assert(!error && steps);
    ck_assert_msg(!gaps,
                  "for %u instructions vCPU 1's user root lacked the shared or the entry slot: an "
                  "interrupt there would reset the machine",
                  gaps);
    expect_slots(PUBLIC_SLOTS);
}

START_TEST(a_frame_that_is_refused_is_not_written)
{
    start(XPTI_ON, true);

    const mfn_t frames[] = {world_add_domain(XPTI_ON)->first, table + 1};
    pte_t *contents = window_of(frames[_i]), before[TABLE_ENTRIES];
    if (_i) {
        ck_assert_int_eq(frame_get(self, frames[_i], FRAME_DATA), 0);
        memset(contents, 0x55, PAGE_SIZE);
    }
    memcpy(before, contents, PAGE_SIZE);
    ck_assert_int_lt(mmu_set_root(self, self, MODE_USER, frames[_i]), 0);
    ck_assert_int_lt(mmu_set_root(self, self, MODE_USER, BIT(39)), 0);
    ck_assert_msg(!memcmp(before, contents, PAGE_SIZE), "%s was changed",
                  _i ? "a page of data" : "another domain's root");
}

START_TEST(the_other_xpti_modes_are_as_they_were)
{
    const enum xpti_mode modes[] = {XPTI_OFF, XPTI_CLASSIC, XPTI_NAIVE};

    start(modes[_i], true);
    accept(0, MODE_KERNEL, table);
    accept(0, MODE_USER, table);
    expect_slots(PUBLIC_SLOTS | PRIVATE_SLOTS);
    run_in(MODE_USER);
}

const struct check checks[] = {
    {&a_former_kernel_root_shows_user_mode_nothing_private, 2 * WORLD_VCPUS},
    {&a_former_user_root_can_be_a_kernel_root_again, 1},
    {&a_kernel_root_of_any_vcpu_is_refused_as_a_user_root, WORLD_VCPUS},
    {&a_user_root_of_any_vcpu_is_refused_as_a_kernel_root, WORLD_VCPUS},
    {&vcpus_can_share_a_root_in_one_role_or_have_none, 2},
    {&a_root_that_another_cpu_runs_on_never_loses_the_hypervisor, 1},
    {&a_frame_that_is_refused_is_not_written, 2},
    {&the_other_xpti_modes_are_as_they_were, 3},
    {0},
};

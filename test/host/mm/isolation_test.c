/* Roots, PCIDs and flushes, one hazard at a time. All CPUs speculate around every instruction. */
#include "mm/defences.h"
#include "mm/flush_policy.h"
#include "test/host/support.h"
#include "test/model/audit.h"

#define PAGES 40 /* mapped from address 0 */

/* Between them these give each kind of root under each state of CR4. */
static const struct setting {
    enum xpti_mode mode;
    struct mm_options options;
} settings[] = {
    {XPTI_ON, {.invpcid = true}},
    {XPTI_ON, {.invpcid = false}},
    {XPTI_OFF, {.invpcid = true}},
    {XPTI_OFF, {.invpcid = false}},
    {XPTI_OFF, {.invpcid = true, .pcid = PCID_ALL}},
    {XPTI_OFF, {.global_pages = TRI_OFF}},
    {XPTI_CLASSIC, {.invpcid = true}},
    {XPTI_CLASSIC, {.invpcid = false}},
    {XPTI_NAIVE, {.invpcid = false}},
    {XPTI_ON, {.invpcid = true, .pcid_spaces = true}},
    {XPTI_ON, {.invpcid = true, .pcid_spaces = true, .global_pages = TRI_OFF}},
};
#define SETTINGS ((int)COUNT_OF(settings))
#define KEEPING  (SETTINGS - 2) /* the first with pcid-spaces */

static struct model_domain *domain;
static struct model_thread *first, *second; /* on CPUs 0 and 1 */
static struct mmu *self;
static mfn_t l3, l2, l1, old_page, new_page, spare;

static void set(mfn_t table, unsigned index, pte_t value)
{
    domain->locked = true;
    ck_assert_int_eq(world_update(first, (pte_t *)window_of(table) + index, value, 0), 0);
    domain->locked = false;
}

static void map_all_pages(mfn_t mfn)
{
    for (unsigned i = 0; i < PAGES; i++)
        set(l1, i, pte_make(mfn, PTE_TABLE));
}

static void touch_pages(void)
{
    for (u64 page = 0; page < PAGES; page++)
        machine_speculate(here, page * PAGE_SIZE);
    world_settle();
}

/* Runs the CPU's vCPU in both modes, so that every PCID has entries. Ends in the hypervisor. */
static void warm_up(void)
{
    for (int mode = MODE_USER; mode >= MODE_KERNEL; mode--) {
        mmu_set_mode(&world_cpu()->current->mmu, mode);
        touch_pages();
        world_exit_to_guest();
        touch_pages();
        world_enter_hypervisor();
    }
}

/* Leaves CPU 0 in the hypervisor, and CPU 1 in its guest's user mode. */
static void warm_up_both(void)
{
    here = &machine.cpus[1];
    if (world_cpu()->in_guest)
        world_enter_hypervisor();
    warm_up();
    mmu_set_mode(&second->mmu, MODE_USER);
    world_exit_to_guest();
    touch_pages();
    here = &machine.cpus[0];
    warm_up();
}

/* All four roots of two vCPUs lead to one L1, which maps `old_page` throughout. */
static void start(struct setting setting)
{
    world_init(setting.options);
    domain = world_add_domain(setting.mode);
    first = &domain->vcpus[0];
    second = &domain->vcpus[1];
    self = &first->mmu;
    l3 = domain->first + (mfn_t)FIRST_FREE_FRAME;
    l2 = l3 + 1;
    l1 = l3 + 2;
    old_page = l3 + 3;
    new_page = l3 + 4;
    spare = l3 + 5;
    world_switch(first);
    map_all_pages(old_page);
    set(l2, 0, pte_make(l1, PTE_TABLE));
    set(l3, 0, pte_make(l2, PTE_TABLE));
    for (mfn_t root = domain->first; root < domain->first + 4; root++)
        set(root, 0, pte_make(l3, PTE_TABLE));
    here = &machine.cpus[1];
    world_switch(second);
    warm_up_both();
}

/* Under pcid-spaces a CPU keeps much that its thread cannot load without a flush. */
static bool is_in_reach(unsigned cpu, const struct cached *entry)
{
    const struct mmu *mmu = &world.cpus[cpu].current->mmu;

    if (!domain->space.isolation.spaces || !mmu->space->isolation.spaces)
        return !domain->space.isolation.spaces || entry->global || entry->pcid < RECENT_ROOTS;
    return entry->global || entry->pcid == (mmu->cr3[MODE_KERNEL] & CR3_PCID) ||
           (mmu->cr3[MODE_USER] && entry->pcid == (mmu->cr3[MODE_USER] & CR3_PCID));
}

/* Under any PCID, and as a page or as a table. */
static bool holds(unsigned cpu, u64 address, mfn_t mfn)
{
    const struct tlb_cache *cache = &machine.cpus[cpu].cache;

    for (const struct cache_set *set = cache->sets; set <= tlb_cache_paths(cache); set++)
        for (const struct cached *entry = set->entries; entry < set->entries + set->count; entry++)
            if (entry->frame == mfn && cached_covers(entry, address) && is_in_reach(cpu, entry))
                return true;
    return false;
}

START_TEST(a_new_address_space_leaves_no_old_entry_in_any_pcid)
{
    start(settings[_i]);
    ck_assert(holds(0, 0, old_page));
    ck_assert_int_eq(world_set_root(self, first, MODE_KERNEL, spare), 0);
    if (_i >= KEEPING) /* or the user root, whose tables are as they were, would keep its own */
        ck_assert_int_eq(world_set_root(self, first, MODE_USER, spare + 1), 0);
    ck_assert(!holds(0, 0, old_page) && !holds(0, 0, l3));
}

START_TEST(a_user_root_changed_under_a_live_pcid_is_flushed)
{
    start(settings[_i]);
    ck_assert_int_eq(world_set_root(self, first, MODE_USER, spare), 0);
    set(self->root[MODE_KERNEL], 0, 0);
    mmu_set_mode(self, MODE_USER);
    world_exit_to_guest();
    world_settle();

    /* A global entry may have come back from the kernel's root, which had the page too. */
    const struct cached *entry = tlb_cache_lookup(&here->cache, 0);
    ck_assert(!entry || entry->global);
    ck_assert_ptr_null(tlb_cache_lookup(&here->cache, (PAGES - 1) * PAGE_SIZE));
}

START_TEST(every_pair_of_cr4_states_switches_cleanly)
{
    start(settings[_i / SETTINGS]);
    world.options = settings[_i % SETTINGS].options;

    struct model_thread *other = world_add_domain(settings[_i % SETTINGS].mode)->vcpus;
    for (unsigned by_idle = 0; by_idle < 2; by_idle++) {
        if (by_idle)
            world_switch(&world_cpu()->idle);
        world_switch(other);
        ck_assert(!holds(0, 0, old_page));
        warm_up();
        world_switch(first);
        warm_up();
    }
}

START_TEST(a_page_flush_covers_every_pcid_on_every_cpu)
{
    start(settings[_i]);
    map_all_pages(new_page);
    ck_assert(holds(0, 0, old_page) && holds(1, 0, old_page));
    world_flush(ALL_VCPUS, (struct flush_range){0, 1});
    ck_assert(!holds(0, 0, old_page) && !holds(1, 0, old_page));
}

START_TEST(an_idle_cpu_keeps_nothing_and_gets_no_ipi)
{
    start(settings[_i]);
    here = &machine.cpus[1];
    world_enter_hypervisor();
    world_switch(&world_cpu()->idle);
    ck_assert(!holds(1, 0, old_page) && !holds(1, 0, l1));

    here = &machine.cpus[0];
    u64 ipis = self->count->flush_ipis;
    world_flush(ALL_VCPUS, (struct flush_range){0, 1});
    ck_assert_uint_eq(self->count->flush_ipis, ipis);
}

static void go_idle_then_serve(void)
{
    here = &machine.cpus[1];
    world_enter_hypervisor();
    world_switch(&world_cpu()->idle);
    world_take_interrupt();
    here = &machine.cpus[0];
}

START_TEST(a_page_flush_can_be_served_by_the_idle_thread)
{
    start(settings[_i]);
    map_all_pages(new_page);
    machine.pause = go_idle_then_serve;
    world_flush(ALL_VCPUS, (struct flush_range){0, 1});
    ck_assert(!second->on_cpu && !holds(1, 0, old_page));
}

START_TEST(non_canonical_addresses_never_reach_invpcid)
{
    start(settings[0]);
    world_flush(ALL_VCPUS, (struct flush_range){BIT(47), 1});
    ck_assert_uint_eq(here->page_flushes, 0);
    world_flush(ALL_VCPUS, (struct flush_range){BIT(47) - PAGE_SIZE, 2});
    world_flush(ALL_VCPUS, (struct flush_range){RESERVED_START - PAGE_SIZE, 2});
}

/* Which of the hypervisor's slots the loaded root has, each checked against the domain's. */
static u64 loaded_slots(unsigned cpu)
{
    const pte_t *root = window_of(pte_mfn(machine.cpus[cpu].cache.cr3));
    u64 slots = 0;

    for (unsigned i = 0; i < SLOT_COUNT; i++) {
        ck_assert(!root[SLOT_M2P + i] || root[SLOT_M2P + i] == domain->space.slots[i]);
        slots |= root[SLOT_M2P + i] ? BIT(i) : 0;
    }
    return slots;
}

#define SLOT(name) BIT(SLOT_##name - SLOT_M2P)

START_TEST(each_root_maps_exactly_its_allow_list)
{
    const u64 always = SLOT(SHARED) | SLOT(ENTRY);
    enum xpti_mode mode = settings[_i].mode;
    bool restricted = mode == XPTI_CLASSIC || mode == XPTI_NAIVE;

    start(settings[_i]);
    ck_assert_uint_eq(loaded_slots(0), always | SLOT(M2P) | SLOT(WINDOW));
    world_exit_to_guest();
    ck_assert_uint_eq(loaded_slots(0), always | SLOT(M2P) | (restricted ? 0 : SLOT(WINDOW)));
    ck_assert_uint_eq(loaded_slots(1), always | (mode == XPTI_OFF ? SLOT(WINDOW) : 0));
}

START_TEST(under_xpti_on_the_window_shows_only_the_domains_own_memory)
{
    start(settings[0]);
    world_add_domain(XPTI_OFF);
    for (u64 chunk = 0; chunk < MACHINE_CHUNKS; chunk++) {
        machine_speculate(here, WINDOW + chunk * CHUNK_SIZE);
        ck_assert(holds(0, WINDOW + chunk * CHUNK_SIZE, chunk * CHUNK_FRAMES) ==
                  (world.chunk_owners[chunk] == domain));
    }
}

START_TEST(entries_and_interrupts_leave_cr3_right)
{
    start(settings[_i]);
    for (int mode = MODE_KERNEL; mode <= MODE_USER; mode++) {
        mmu_set_mode(self, mode);
        world_exit_to_guest();

        u64 in_guest = here->cache.cr3;
        here->interrupted = true;
        world_take_interrupt();
        ck_assert_uint_eq(here->cache.cr3, in_guest);
        world_enter_hypervisor();
        ck_assert_uint_eq(pte_mfn(here->cache.cr3),
                          self->root[mmu_on_kernel_root(self) ? MODE_KERNEL : MODE_USER]);
    }
}

START_TEST(an_l4_update_reaches_the_root_that_each_cpu_runs_on)
{
    start(settings[_i]);
    set(second->mmu.root[MODE_USER], 511, pte_make(l3, PTE_TABLE));
    set(self->root[MODE_KERNEL], 511, pte_make(l3, PTE_TABLE));
    world_exit_to_guest();
    for (unsigned cpu = 0; cpu < 2; cpu++)
        ck_assert_uint_eq(((pte_t *)window_of(pte_mfn(machine.cpus[cpu].cache.cr3)))[511],
                          pte_make(l3, PTE_TABLE));
}

static unsigned comparisons;

static void compare_record_with_cr3(void)
{
    const struct mmu *loaded = tlbs[here->id].loaded;

    ck_assert_uint_eq(pte_mfn(here->cache.cr3), loaded->root[MODE_KERNEL]);
    ck_assert_uint_eq(here->cache.cr3, loaded->cr3[MODE_KERNEL] & ~CR3_KEEP_TLB);
    comparisons++;
}

/* Interrupts come only at preemption points: here, in validating one root and releasing another. */
START_TEST(no_interrupt_finds_cr3_and_its_record_apart)
{
    start(settings[_i]);
    machine.preempt = compare_record_with_cr3;
    ck_assert_int_eq(world_set_root(self, first, MODE_KERNEL, spare), 0);
    ck_assert_uint_ge(comparisons, 2);
}

START_TEST(a_system_call_costs_what_its_mode_reproduces)
{
    static const u64 costs[][3] = {
        /* CR3 writes, CR4 writes, copies of a root */
        [XPTI_ON] = {2, 0, 0},
        [XPTI_OFF] = {2, 0, 0},
        [XPTI_CLASSIC] = {6, 0, 2},
        [XPTI_NAIVE] = {6, 4, 2},
    };

    start((struct setting){_i, DEFAULT_OPTIONS});
    here = &machine.cpus[1];
    here->cr3_writes = here->cr4_writes = second->count.root_copies = 0;
    for (int mode = MODE_KERNEL; mode <= MODE_USER; mode++) {
        world_enter_hypervisor();
        mmu_set_mode(&second->mmu, mode);
        world_exit_to_guest();
    }
    ck_assert_uint_eq(here->cr3_writes, costs[_i][0]);
    ck_assert_uint_eq(here->cr4_writes, costs[_i][1]);
    ck_assert_uint_eq(second->count.root_copies, costs[_i][2]);
}

START_TEST(the_second_flush_of_a_naive_root_load_is_only_for_cost)
{
    start((struct setting){XPTI_NAIVE, {.xpti_single_flush = _i ? TRI_ON : TRI_AUTO}});
    here->cr4_writes = 0;
    ck_assert_int_eq(world_set_root(self, first, MODE_KERNEL, spare), 0);
    ck_assert_uint_eq(here->cr4_writes, _i ? 0 : 2);
    ck_assert(!holds(0, 0, old_page));
}

static void check_flush(u64 start, u64 pages)
{
    machine.between = NULL;
    map_all_pages(old_page);
    warm_up_both();
    map_all_pages(new_page);
    ck_assert(holds(1, (PAGES - 1) * PAGE_SIZE, old_page));
    tlb_flush(self, ALL_VCPUS, (struct flush_range){start, pages});
    for (u64 page = 0; page < PAGES; page++) {
        u64 address = page * PAGE_SIZE;
        bool named = (address - ROUND_DOWN(start, PAGE_SIZE)) / PAGE_SIZE < pages;

        if (named && (holds(0, address, old_page) || holds(1, address, old_page)))
            ck_abort_msg("%lx outlives a flush of %lu pages at %lx", address, pages, start);
    }
}

static const struct flush_policy policies[] = {
    {FLUSH_AUTO, 0},     {FLUSH_FULL, 0},  {FLUSH_RANGE, 0},  {FLUSH_CEILING, 0},
    {FLUSH_CEILING, 33}, {FLUSH_SHIFT, 6}, {FLUSH_SHIFT, 16},
};
#define POLICIES ((int)COUNT_OF(policies))

#define LONG_RUN BIT(30) /* cycles, which earn `auto` all that it can have */

static bool is_full(struct flush_policy policy, unsigned tlb_entries, u64 pages)
{
    struct space space = {.flush_policy = policy, .tlb_entries = tlb_entries};
    struct mmu mmu = {.space = &space, .earning_since = (i64)here->cycles - (i64)LONG_RUN};

    return flush_is_full(&mmu, pages);
}

static u64 ceiling_of(struct flush_policy policy, unsigned tlb_entries)
{
    u64 pages = 0;

    while (!is_full(policy, tlb_entries, pages + 1))
        pages++;
    return pages;
}

/* With two PCIDs, with global pages, and with restricted roots. */
START_TEST(no_policy_and_no_size_leaves_a_stale_entry)
{
    /* No time passes here, so `auto` earns nothing. */
    u64 ceiling = _i % POLICIES ? ceiling_of(policies[_i % POLICIES], 0) : 1;
    const u64 sizes[] = {0, 1, ceiling, ceiling + 1};
    struct setting setting = {_i / POLICIES, DEFAULT_OPTIONS};

    setting.options.tlb_flush = policies[_i % POLICIES];
    start(setting);
    for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
        u64 before = machine.cpus[1].page_flushes;

        check_flush(PAGE_SIZE, sizes[i]);
        check_flush(2 * PAGE_SIZE - 1, sizes[i]);
        check_flush((1 - sizes[i]) * PAGE_SIZE, sizes[i]); /* wraps round, to end at page 0 */
        ck_assert((machine.cpus[1].page_flushes > before) == (sizes[i] && sizes[i] <= ceiling));
    }
}

START_TEST(each_rule_has_its_ceiling_even_if_cpuid_gives_no_tlb_size)
{
    const struct flush_policy shift = {FLUSH_SHIFT, 6};

    ck_assert_uint_eq(ceiling_of((struct flush_policy){FLUSH_FULL, 0}, 0), 0);
    ck_assert_uint_eq(ceiling_of((struct flush_policy){FLUSH_CEILING, 33}, 0), 33);
    ck_assert_uint_eq(ceiling_of((struct flush_policy){FLUSH_RANGE, 0}, 0), FLUSH_RANGE_LIMIT);
    ck_assert(is_full((struct flush_policy){FLUSH_CEILING, ~0U}, 0, FLUSH_RANGE_LIMIT + 1));
    ck_assert_uint_eq(ceiling_of(shift, 1536), 24);
    ck_assert_uint_eq(ceiling_of(shift, 0), 8);
    ck_assert_uint_eq(ceiling_of((struct flush_policy){FLUSH_AUTO, 0}, 0), 1 + 40000 / 237);
}

static bool goes_by_page(u64 cycles_run, u64 pages)
{
    u64 before = self->count->page_flushes;

    here->cycles += cycles_run;
    world_flush(BIT(self->index), (struct flush_range){0, pages});
    return self->count->page_flushes > before;
}

/* It earns 40% of its time. Ten pages beyond the first cost 2,370, 7,000 or 14,000 cycles. */
START_TEST(auto_spends_what_running_has_earned_since_the_tlb_was_emptied)
{
    const unsigned setting[] = {1, 0, 6};
    const u64 cost[] = {2370, 7000, 14000}, enough = cost[_i] * 100 / 40;

    start(settings[setting[_i]]);
    ck_assert(goes_by_page(0, 1) && goes_by_page(0, 1) && !goes_by_page(0, 2));
    ck_assert(!goes_by_page(enough - 10, 11));
    ck_assert(!goes_by_page(enough - 10, 11)); /* The full flush has wiped out the earnings. */
    ck_assert(goes_by_page(2 * enough, 11));
    ck_assert(goes_by_page(cost[_i], 11)); /* That was the flush's own time. */
    ck_assert(!goes_by_page(cost[_i], 11));
}

START_TEST(auto_lets_each_cpu_decide_for_itself)
{
    start(settings[0]);
    machine.cpus[1].cycles += LONG_RUN;
    world_flush(ALL_VCPUS, (struct flush_range){0, 8});
    ck_assert_uint_eq(first->count.page_flushes, 0);
    ck_assert_uint_eq(second->count.page_flushes, 8);
}

START_TEST(a_range_of_bytes_covers_every_page_that_it_touches)
{
    ck_assert_uint_eq(flush_range_of(5, 0).pages, 0);
    ck_assert_uint_eq(flush_range_of(PAGE_SIZE, PAGE_SIZE).pages, 1);
    ck_assert_uint_eq(flush_range_of(PAGE_SIZE - 1, 2).pages, 2);
    ck_assert_uint_eq(flush_range_of(PAGE_SIZE - 1, 2).start, 0);
    ck_assert_uint_eq(flush_range_of(-PAGE_SIZE, PAGE_SIZE).pages, 1);
    ck_assert_uint_eq(flush_range_of(-PAGE_SIZE, PAGE_SIZE + 1).pages, FLUSH_ALL);
}

START_TEST(a_flush_of_everything_never_shrinks_to_one_page)
{
    start(settings[_i]);
    domain->space.flush_policy.rule = FLUSH_RANGE;
    check_flush(0, FLUSH_ALL);
    check_flush(5 * PAGE_SIZE, FLUSH_ALL);
}

START_TEST(a_freed_table_leaves_cpus_that_were_asked_for_no_flush)
{
    start(settings[_i]);
    set(l2, 0, 0);
    ck_assert(holds(1, 0, l1));
    set(l1, 0, 0); /* an ordinary write, now */
    ck_assert(!holds(0, 0, l1) && !holds(1, 0, l1));
}

START_TEST(retyping_spares_cpus_that_have_flushed_since)
{
    start(settings[_i]);
    map_all_pages(new_page);
    world_flush(ALL_VCPUS, RANGE_ALL);

    struct counters before = *self->count;
    ck_assert_int_eq(frame_pin(self, old_page, FRAME_L1), 0);
    ck_assert_uint_eq(self->count->flush_ipis, before.flush_ipis);
    ck_assert_uint_eq(self->count->full_flushes, before.full_flushes);
}

/* Acts after CPU 1's flushing instruction, and before it can stamp itself. */
static void release_during_flush(void)
{
    if (holds(1, 0, old_page))
        return;
    machine.between = NULL;
    touch_pages();
    here = &machine.cpus[0];
    map_all_pages(new_page);
    here = &machine.cpus[1];
}

START_TEST(a_flush_does_not_count_for_a_frame_released_during_it)
{
    start(settings[0]);
    here = &machine.cpus[1];
    machine.between = release_during_flush;
    isolation_flush_all(&second->mmu);
    here = &machine.cpus[0];
    ck_assert(!hw_frames[old_page].users && holds(1, 0, old_page));
    ck_assert_int_eq(frame_pin(self, old_page, FRAME_L1), 0);
    ck_assert(!holds(1, 0, old_page));
}

START_TEST(the_clock_does_not_wrap_at_32_bits)
{
    start(settings[0]);
    domain->space.clock = UINT32_MAX;
    world_flush(ALL_VCPUS, RANGE_ALL);
    warm_up_both();
    map_all_pages(new_page);
    ck_assert_int_eq(frame_pin(self, old_page, FRAME_L1), 0);
    ck_assert(!holds(0, 0, old_page) && !holds(1, 0, old_page));
}

START_TEST(only_a_change_of_domain_is_scrubbed)
{
    world_init(DEFAULT_OPTIONS);

    struct model_thread *ours = world_add_domain(XPTI_ON)->vcpus;
    struct model_thread *theirs = world_add_domain(XPTI_ON)->vcpus, *idle = &world_cpu()->idle;
    const struct {
        struct model_thread *next;
        u64 scrubs; /* its own, so far */
    } turns[] = {{ours, 1}, {ours + 1, 0}, {idle, 0}, {ours, 1}, {idle, 0}, {theirs, 1}, {ours, 2}};

    for (unsigned i = 0; i < COUNT_OF(turns); i++) {
        world_switch(turns[i].next);
        if (turns[i].next != idle) {
            world_exit_to_guest();
            world_enter_hypervisor();
        }
        ck_assert_uint_eq(turns[i].next->count.scrubs, turns[i].scrubs);
    }
}

/* Keeping translations. vCPU 0 has two processes: its own roots, and those of vCPU 1. */

static void run_process(unsigned number)
{
    for (unsigned mode = MODE_KERNEL; mode <= MODE_USER; mode++)
        ck_assert_int_eq(world_set_root(self, first, mode, domain->first + 2UL * number + mode), 0);
}

static void start_two_processes(void)
{
    start(settings[KEEPING]);
    for (mfn_t root = domain->first; root < domain->first + 2; root++)
        ck_assert_int_eq(frame_pin(self, root, FRAME_L4), 0);
    for (int process = 1; process >= 0; process--) {
        run_process(process);
        warm_up();
    }
}

/* Nothing speculates on this page but touch_pages(). */
static unsigned modes_that_have_last_page(void)
{
    unsigned count = 0;

    for (int mode = MODE_USER; mode >= MODE_KERNEL; mode--) {
        mmu_set_mode(self, mode);
        world_exit_to_guest();
        count += tlb_cache_lookup(&here->cache, (PAGES - 1) * PAGE_SIZE) != NULL;
        world_enter_hypervisor();
    }
    return count;
}

START_TEST(a_switch_of_process_keeps_both_modes)
{
    start_two_processes();

    u64 flushes = self->count->full_flushes;
    for (unsigned turn = 1; turn <= 4; turn++) {
        run_process(turn % 2);
        ck_assert_uint_eq(modes_that_have_last_page(), 2);
    }
    ck_assert_uint_eq(self->count->full_flushes, flushes);
}

START_TEST(only_a_change_to_a_present_entry_spoils_them)
{
    const struct {
        unsigned index;
        pte_t flags;
        unsigned kept;
    } changes[] = {
        {PAGES, PTE_TABLE, 2},           {3, 0, 0},
        {3, PTE_TABLE & ~PTE_WRITE, 0},  {3, PTE_TABLE & ~PTE_ACCESSED, 0},
        {3, PTE_TABLE | PTE_NO_EXEC, 0},
    };

    start_two_processes();
    set(l1, changes[_i].index, pte_make(old_page, changes[_i].flags));
    run_process(1);
    ck_assert_uint_eq(modes_that_have_last_page(), changes[_i].kept);
}

START_TEST(a_switch_of_domain_keeps_them_unless_the_seat_is_taken)
{
    tags_seats = _i + 1;
    start_two_processes();
    world_switch(world_add_domain(XPTI_ON)->vcpus);
    world_switch(&world_cpu()->idle);
    world_switch(first);
    ck_assert_uint_eq(modes_that_have_last_page(), _i ? 2 : 0);
    run_process(1);
    ck_assert_uint_eq(modes_that_have_last_page(), _i ? 2 : 0);
}

START_TEST(a_flush_that_a_vcpu_misses_is_made_when_it_is_back)
{
    start_two_processes();
    world_switch(&world_cpu()->idle);
    here = &machine.cpus[1];
    world_enter_hypervisor();
    world_flush(BIT(_i), (struct flush_range){(PAGES - 1) * PAGE_SIZE, 1});
    here = &machine.cpus[0];
    world_switch(first);
    ck_assert_uint_eq(modes_that_have_last_page(), _i ? 2 : 0);
}

START_TEST(a_vcpu_that_has_run_elsewhere_keeps_nothing)
{
    start_two_processes();
    world_switch(&world_cpu()->idle);
    here = &machine.cpus[2];
    world_switch(first);
    world_switch(&world_cpu()->idle);
    here = &machine.cpus[0];
    world_switch(first);
    ck_assert(!self->seat_kept && !modes_that_have_last_page());
    run_process(1);
    ck_assert_uint_eq(modes_that_have_last_page(), 0);
}

START_TEST(xpti_default_isolates_only_where_meltdown_threatens)
{
    defences.meltdown_immune = _i;
    struct isolation chosen = isolation_choose(XPTI_DEFAULT, &(struct mm_options){0}, true, true);

    ck_assert_int_eq(chosen.maps_all, _i);
    ck_assert(!chosen.restricted);
}

START_TEST(pcid_no_xpti_is_only_for_domains_without_isolation)
{
    const struct mm_options options = {.pcid = PCID_NO_XPTI, .invpcid = true};

    ck_assert_int_eq(isolation_choose(_i, &options, true, true).pcid, _i == XPTI_OFF);
}

void add_tests(TCase *tests)
{
    const TTest *in_each_setting[] = {
        a_new_address_space_leaves_no_old_entry_in_any_pcid,
        a_user_root_changed_under_a_live_pcid_is_flushed,
        a_page_flush_covers_every_pcid_on_every_cpu,
        an_idle_cpu_keeps_nothing_and_gets_no_ipi,
        a_page_flush_can_be_served_by_the_idle_thread,
        each_root_maps_exactly_its_allow_list,
        entries_and_interrupts_leave_cr3_right,
        an_l4_update_reaches_the_root_that_each_cpu_runs_on,
        no_interrupt_finds_cr3_and_its_record_apart,
        a_flush_of_everything_never_shrinks_to_one_page,
        a_freed_table_leaves_cpus_that_were_asked_for_no_flush,
        retyping_spares_cpus_that_have_flushed_since,
    };

    for (unsigned i = 0; i < COUNT_OF(in_each_setting); i++)
        tcase_add_loop_test(tests, in_each_setting[i], 0, SETTINGS);
    tcase_add_loop_test(tests, every_pair_of_cr4_states_switches_cleanly, 0, SETTINGS * SETTINGS);
    tcase_add_loop_test(tests, no_policy_and_no_size_leaves_a_stale_entry, 0, 3 * POLICIES);
    tcase_add_test(tests, each_rule_has_its_ceiling_even_if_cpuid_gives_no_tlb_size);
    tcase_add_loop_test(tests, auto_spends_what_running_has_earned_since_the_tlb_was_emptied, 0, 3);
    tcase_add_test(tests, auto_lets_each_cpu_decide_for_itself);
    tcase_add_test(tests, a_range_of_bytes_covers_every_page_that_it_touches);
    tcase_add_test(tests, non_canonical_addresses_never_reach_invpcid);
    tcase_add_test(tests, under_xpti_on_the_window_shows_only_the_domains_own_memory);
    tcase_add_loop_test(tests, a_system_call_costs_what_its_mode_reproduces, 0, XPTI_NAIVE + 1);
    tcase_add_loop_test(tests, the_second_flush_of_a_naive_root_load_is_only_for_cost, 0, 2);
    tcase_add_test(tests, a_flush_does_not_count_for_a_frame_released_during_it);
    tcase_add_loop_test(tests, xpti_default_isolates_only_where_meltdown_threatens, 0, 2);
    tcase_add_loop_test(tests, pcid_no_xpti_is_only_for_domains_without_isolation, 0,
                        XPTI_NAIVE + 1);
    tcase_add_test(tests, only_a_change_of_domain_is_scrubbed);
    tcase_add_test(tests, a_switch_of_process_keeps_both_modes);
    tcase_add_loop_test(tests, only_a_change_to_a_present_entry_spoils_them, 0, 5);
    tcase_add_loop_test(tests, a_switch_of_domain_keeps_them_unless_the_seat_is_taken, 0, 2);
    tcase_add_loop_test(tests, a_flush_that_a_vcpu_misses_is_made_when_it_is_back, 0, 2);
    tcase_add_test(tests, a_vcpu_that_has_run_elsewhere_keeps_nothing);
    tcase_add_test(tests, the_clock_does_not_wrap_at_32_bits);
}

/* Mistakes that schedulers of this family have made, each set up one call at a time. */
#include "kernel/config/options.h"
#include "sched/policy/credit2/credit2.h"
#include "test/host/support.h"

#define MS MILLISECOND

static struct sched_domain domains[16];
static struct sched_unit units[32];
static unsigned domain_count, unit_count;
static cpuset_t poked;
static i64 now, until[CPUSET_SIZE], ran[COUNT_OF(units)];

void sched_poke(unsigned cpu)
{
    cpuset_add(&poked, cpu);
}

static void report(bool error, const char *message)
{
    ck_assert_msg(!error, "%s", message);
}

static void boot(unsigned sockets, unsigned cores, unsigned threads, const char *options)
{
    char message[KIB];
    const struct reporter reporter = {report, {.file = "test"}, message, sizeof(message)};
    struct options chosen;
    struct sched_place places[CPUSET_SIZE];

    config_store_initial(config_options, &chosen);
    config_options_set(&reporter, &chosen, options);
    for (unsigned cpu = 0; cpu < CPUSET_SIZE; cpu++) {
        places[cpu] = (struct sched_place){cpu / threads / cores, cpu / threads % cores};
        until[cpu] = NEVER;
    }
    sched_init(&chosen.sched, sockets * cores * threads, places);
    domain_count = unit_count = now = 0;
    poked = (cpuset_t){0};
    memset(ran, 0, sizeof(ran));
}

static cpuset_t cpus(const char *text)
{
    cpuset_t set;

    ck_assert(config_parse_cpus(&set, text, CPUSET_SIZE));
    return set;
}

static struct sched_domain *domain(unsigned weight, unsigned cap)
{
    sched_add_domain(&domains[domain_count], weight, cap);
    return &domains[domain_count++];
}

static struct sched_unit *sleeper(struct sched_domain *owner, const char *hard, const char *soft)
{
    sched_add_unit(&units[unit_count], owner, cpus(hard), cpus(soft), now);
    return &units[unit_count++];
}

static struct sched_unit *pick(unsigned cpu, enum sched_reason reason)
{
    cpuset_remove(&poked, cpu);

    struct sched_choice choice = sched_pick(cpu, reason, now);
    until[cpu] = choice.until;
    return choice.unit;
}

static void serve_pokes(void)
{
    while (!cpuset_empty(poked))
        pick(cpuset_next(&poked, 0), UNIT_PREEMPTED);
}

static struct sched_unit *woken(struct sched_unit *unit)
{
    sched_wake(unit, now);
    serve_pokes();
    return unit;
}

static struct sched_unit *hog(unsigned weight, const char *hard)
{
    return woken(sleeper(domain(weight, 0), hard, "all"));
}

static void pin(struct sched_unit *unit, const char *hard)
{
    sched_set_affinity(unit, cpus(hard), cpus("all"), now);
}

/* Goes to the end of the first slice to end, or to `limit`. Pokes are left to the caller. */
static void step(i64 limit)
{
    unsigned first = 0;

    for (unsigned cpu = 0; cpu < sched_machine.cpu_count; cpu++)
        if (until[cpu] < until[first])
            first = cpu;

    i64 next = MAX(MIN(until[first], limit), now);
    for (unsigned i = 0; i < unit_count; i++)
        ran[i] += units[i].running ? next - now : 0;
    now = next;
    if (until[first] <= now)
        pick(first, UNIT_PREEMPTED);
}

static void run_for(i64 time)
{
    for (i64 end = now + time; now < end;) {
        serve_pokes();
        step(end);
    }
}

static u64 resets(void)
{
    return credit2.runqueues[0].resets;
}

static bool only_poked(const char *text)
{
    cpuset_t set = cpus(text);

    return !memcmp(&set, &poked, sizeof(set));
}

static const i64 overruns[] = {10 * MS,    15 * MS,         20 * MS - 1,        20 * MS,
                               3 * SECOND, 150000 * SECOND, 100000000L * SECOND};

START_TEST(credit_does_not_wrap_after_an_overrun_and_still_beats_idle)
{
    boot(1, 1, 1, "");
    struct sched_unit *light = hog(1, "all"), *heavy = hog(65535, "all");

    now += overruns[_i];
    ck_assert_ptr_eq(pick(0, UNIT_PREEMPTED), heavy);
    ck_assert_int_lt(light->credit, 0);
    ck_assert_ptr_eq(pick(0, UNIT_BLOCKED), light);
}
END_TEST

static const struct {
    unsigned weight, cap;
    double due; /* of one CPU, beside a rival of weight 256 */
} stalled[] = {{256, 0, 0.5}, {16, 0, 1 / 17.0}, {1, 0, 1 / 257.0}, {256, 10, 0.1}};

/* The host stands still for a minute while the unit runs. */
START_TEST(a_stall_of_the_host_starves_nobody_afterwards)
{
    boot(1, 1, 1, "");
    struct sched_unit *unit =
        woken(sleeper(domain(stalled[_i].weight, stalled[_i].cap), "all", "all"));
    hog(256, "all");

    for (run_for(SECOND); !unit->running;)
        run_for(100 * MICROSECOND);
    now += 60 * SECOND;
    pick(0, UNIT_PREEMPTED);
    memset(ran, 0, sizeof(ran));
    run_for(600 * MS);
    ck_assert_int_gt(ran[0], 0);
    run_for(9400 * MS);
    ck_assert_double_eq_tol((double)ran[0] / (10 * SECOND), stalled[_i].due,
                            MIN(stalled[_i].due / 10, 0.02));
}
END_TEST

START_TEST(a_debt_run_up_at_a_low_weight_does_not_outlast_it)
{
    boot(1, 1, 1, "");
    struct sched_unit *unit = hog(1, "all");
    hog(65535, "all");

    run_for(50 * MS);
    sched_set_share(unit->domain, 65535, 0, now);
    memset(ran, 0, sizeof(ran));
    run_for(200 * MS);
    ck_assert_double_eq_tol((double)ran[0], 100 * MS, 2 * CREDIT_START);
}
END_TEST

START_TEST(one_reset_lifts_the_chosen_unit_out_of_debt)
{
    boot(1, 1, 1, "");
    struct sched_unit *unit = hog(256, "all");

    now += overruns[_i];
    ck_assert_ptr_eq(pick(0, UNIT_PREEMPTED), unit);
    ck_assert_uint_eq(resets(), 1);
    ck_assert_int_gt(unit->credit, 0);
}
END_TEST

START_TEST(a_unit_that_cannot_run_here_does_not_end_the_scan)
{
    boot(1, 2, 1, "");
    hog(256, "0");
    hog(256, "1");
    struct sched_unit *barred = hog(256, "0"), *behind = hog(256, "all");

    ck_assert_ptr_eq(credit2.runqueues[0].queue.next, &barred->link);
    ck_assert_ptr_eq(pick(1, UNIT_BLOCKED), behind);
}
END_TEST

START_TEST(a_unit_without_budget_does_not_end_the_scan)
{
    boot(1, 2, 1, "credit2_idle_pull=off");
    struct sched_domain *capped = domain(256, 1);
    woken(sleeper(capped, "0", "all"));
    hog(256, "1");
    struct sched_unit *poor = woken(sleeper(capped, "all", "all")), *behind = hog(256, "all");
    hog(256, "all");

    ck_assert_ptr_eq(credit2.runqueues[0].queue.next, &poor->link);
    now += 2 * MS;
    ck_assert_ptr_eq(pick(1, UNIT_PREEMPTED), behind);
    ck_assert(c2(poor)->parked);
}
END_TEST

/* Three hogs on one CPU use up their credit every 30 to 31.5 ms, whatever the other CPU does. */
START_TEST(pinning_neither_adds_nor_suppresses_resets)
{
    boot(1, 2, 1, "");
    for (int i = 0; i < 3; i++)
        hog(256, "0");
    if (_i)
        hog(256, "1");
    for (int i = 0; i < 900; i++) {
        run_for(MS);
        pick(1, UNIT_PREEMPTED);
    }
    ck_assert_uint_ge(resets(), 28);
    ck_assert_uint_le(resets(), 31);
}
END_TEST

START_TEST(a_reset_first_charges_units_that_run_elsewhere)
{
    boot(1, 2, 1, "");
    hog(256, "0");
    now += 4 * MS;
    struct sched_unit *elsewhere = hog(256, "1");

    now += 6 * MS;
    pick(0, UNIT_PREEMPTED);
    ck_assert_uint_eq(resets(), 1);
    ck_assert_int_eq(elsewhere->credit, 2 * CREDIT_START - 6 * MS);
}
END_TEST

START_TEST(tiny_bursts_are_charged_in_full)
{
    boot(1, 2, 1, "");
    hog(3, "1");
    struct sched_unit *unit = sleeper(domain(2, 0), "0", "all");

    for (int i = 0; i < 1000; i++) {
        woken(unit);
        now += 1;
        pick(0, UNIT_BLOCKED);
    }
    ck_assert_int_eq(unit->credit, CREDIT_START - 1500);
}
END_TEST

static i64 longest_slice(int hogs)
{
    i64 longest = 0;

    boot(1, 1, 1, "");
    for (int i = 0; i < hogs; i++)
        hog(256, "all");
    for (run_for(20 * MS); now < SECOND; step(NEVER))
        longest = MAX(longest, until[0] - now);
    return longest;
}

START_TEST(two_equal_hogs_get_slices_like_three)
{
    ck_assert_int_eq(longest_slice(1), 10 * MS);
    ck_assert_int_le(longest_slice(2), 2 * MS);
    ck_assert_int_le(longest_slice(3), 2 * MS);
}
END_TEST

START_TEST(two_wakes_tickle_two_cpus)
{
    boot(1, 2, 1, "");
    for (int busy = 0; busy < _i; busy++)
        hog(256, "all");
    now += 5 * MS;
    for (int i = 0; i < 2; i++)
        sched_wake(sleeper(domain(256, 0), "all", "all"), now);
    ck_assert(only_poked("0-1"));
    ck_assert_mem_eq(&credit2.tickled, &poked, sizeof(poked));
}
END_TEST

/*
 * The balancer runs inside pick(), and would give work to a CPU that has only just ceased to idle.
 */
START_TEST(idle_masks_are_current_before_balancing)
{
    boot(2, 1, 1, "credit2_idle_pull=off credit2_load_window_shift=20");
    struct sched_unit *debtor = hog(256, "0"), *others[4];
    for (unsigned i = 0; i < COUNT_OF(others); i++)
        others[i] = hog(256, "1");
    now += 15 * MS;
    pick(0, UNIT_BLOCKED);
    for (unsigned i = 0; i < COUNT_OF(others); i++)
        pin(others[i], "all");
    serve_pokes();

    sched_wake(debtor, now);
    ck_assert_ptr_eq(pick(0, UNIT_PREEMPTED), debtor);
    ck_assert_uint_eq(resets(), 1);
    ck_assert_int_eq(credit2.runqueues[0].load.now, 2);
    ck_assert(!credit2.cpus[0].claimed);
}
END_TEST

START_TEST(migrating_a_running_unit_pokes_its_cpu)
{
    boot(2, 1, 1, "credit2_idle_pull=off credit2_load_window_shift=20");
    hog(256, "0");
    struct sched_unit *mover = hog(256, "1");
    for (int i = 0; i < 3; i++)
        hog(256, "1");
    pin(mover, "all");
    serve_pokes();

    now += 10 * MS;
    pick(0, UNIT_PREEMPTED);
    ck_assert(mover->running && only_poked("1") && cpuset_has(&credit2.tickled, 1));
    pick(1, UNIT_PREEMPTED);
    ck_assert_ptr_eq(c2(mover)->runqueue, &credit2.runqueues[0]);
}
END_TEST

START_TEST(an_idle_core_is_preferred_to_an_idle_thread)
{
    boot(1, 2, 2, "");
    hog(256, "0");
    ck_assert_uint_eq(hog(256, "all")->cpu, 2);
}
END_TEST

START_TEST(siblings_in_another_runqueue_do_not_hide_an_idle_core)
{
    boot(1, 1, 2, "credit2_runqueue=cpu");
    hog(256, "0");
    ck_assert(cpuset_has(&credit2.idle_cores, 1));
    ck_assert_uint_eq(hog(256, "all")->cpu, 1);
}
END_TEST

START_TEST(a_backward_step_of_the_clock_counts_as_nothing)
{
    boot(1, 1, 1, "");
    struct sched_unit *unit = hog(256, "all");

    run_for(15 * MS);
    pick(0, UNIT_PREEMPTED);
    struct sched_unit before = *unit;
    now -= 3 * MS;
    pick(0, UNIT_PREEMPTED);
    ck_assert_int_eq(unit->credit, before.credit);
    ck_assert_int_eq(c2(unit)->load.average, c2(&before)->load.average);
    now += 4 * MS;
    pick(0, UNIT_PREEMPTED);
    ck_assert_int_eq(unit->credit, before.credit - MS);
}
END_TEST

/* A unit's average and its runqueue's decay in different steps, so the unit's can be the larger. */
START_TEST(load_is_never_negative)
{
    boot(2, 1, 1, "");
    struct sched_unit *unit = sleeper(domain(256, 0), "0", "all");

    now += 500 * MS;
    load_average(&c2(unit)->load, now);
    now += 600 * MS;
    ck_assert_int_gt(load_average(&c2(unit)->load, now), 0);
    pin(unit, "1");
    ck_assert_int_eq(credit2.runqueues[0].load.average, 0);
}
END_TEST

START_TEST(load_tracks_a_unit_that_keeps_running)
{
    boot(1, 1, 1, "");
    struct sched_unit *unit = hog(256, "all");

    run_for(5 * SECOND);
    ck_assert_int_gt(c2(unit)->load.average, 0.98 * (1 << 18));
    ck_assert_int_gt(credit2.runqueues[0].load.average, 0.98 * (1 << 18));
}
END_TEST

START_TEST(the_balancer_ends_when_nothing_can_move)
{
    boot(2, 1, 1, "");
    for (int i = 0; i < 6; i++)
        hog(256, i ? "0" : "1");
    run_for(SECOND);
    ck_assert_uint_gt(resets(), 10);
    ck_assert_int_eq(credit2.runqueues[0].load.now, 5);
}
END_TEST

START_TEST(an_idle_soft_cpu_is_preferred)
{
    boot(1, 2, 2, "");
    struct sched_unit *unit = woken(sleeper(domain(256, 0), "all", "0"));

    pick(0, UNIT_BLOCKED);
    hog(256, "2");
    sched_set_affinity(unit, cpus("all"), cpus("3"), now);
    ck_assert_uint_eq(woken(unit)->cpu, 3); /* though CPU 0 is its last, and on an idle core */
}
END_TEST

START_TEST(a_soft_set_with_no_cpu_that_exists_falls_back_to_hard)
{
    boot(2, 1, 1, "");
    struct sched_unit *unit = woken(sleeper(domain(256, 0), "1", "7"));

    ck_assert_ptr_eq(sched_machine.current[1], unit);
    ck_assert(!unit->prefers);
}
END_TEST

START_TEST(no_unit_of_a_capped_domain_starves)
{
    boot(1, 4, 1, "");
    struct sched_domain *capped = domain(256, 10);

    for (int i = 0; i < 4; i++)
        woken(sleeper(capped, "all", "all"));
    run_for(4 * SECOND);
    for (int i = 0; i < 4; i++)
        ck_assert_double_eq_tol((double)ran[i], 100 * MS, 5 * MS);
}
END_TEST

START_TEST(a_parked_unit_runs_again_after_a_move)
{
    boot(2, 1, 1, "credit2_idle_pull=off");
    struct sched_unit *unit = woken(sleeper(domain(256, 20), "0", "all"));

    run_for(5 * MS);
    ck_assert(c2(unit)->parked);
    pin(unit, "1");
    run_for(6 * MS);
    ck_assert_ptr_eq(sched_machine.current[1], unit);
}
END_TEST

/* A tick has found it running, so it is UNDER. Only BOOST would cut the other's slice short. */
START_TEST(credit1_boosts_a_wake_but_not_a_migration)
{
    boot(1, 2, 1, "sched=credit");
    struct sched_unit *mover = hog(256, "0"), *resident = hog(256, "1");

    run_for(12 * MS);
    serve_pokes();
    if (_i)
        pick(0, UNIT_BLOCKED);
    pin(mover, "1");
    if (_i)
        sched_wake(mover, now);
    run_for(10 * MS - 1);
    ck_assert_int_eq(ran[mover - units] > 12 * MS, _i);
    ck_assert(_i || resident->running);
}
END_TEST

/* So there is no unparking to earn BOOST by. */
START_TEST(credit1_parks_nothing_and_says_so)
{
    boot(1, 1, 1, "sched=credit");
    struct sched_unit *unit = woken(sleeper(domain(256, 10), "all", "all"));

    run_for(SECOND);
    ck_assert_int_eq(ran[0], SECOND);
    ck_assert_str_eq(sched_ignored(unit->domain), "cap");
}
END_TEST

START_TEST(credit1_does_not_steal_a_yielder)
{
    boot(1, 2, 1, "sched=credit");
    struct sched_unit *yielder = hog(256, "all"), *other = hog(256, "0");

    ck_assert_ptr_eq(pick(0, UNIT_YIELDED), other);
    ck_assert(cpuset_empty(poked));
    ck_assert_ptr_null(pick(1, UNIT_PREEMPTED));
    run_for(11 * MS);
    ck_assert(yielder->running);
}
END_TEST

START_TEST(only_alike_units_that_wait_in_vain_are_traded)
{
    boot(1, 2, 1, "");

    struct sched_domain *own = domain(256, 0);
    struct sched_unit *running = sleeper(own, "0", "all"), *alike = sleeper(own, "0", "all");
    struct sched_unit *unlike[] = {sleeper(domain(256, 0), "0", "all"), sleeper(own, "1", "all"),
                                   sleeper(own, "0", "0")};

    sched_wake(running, now);
    ck_assert_ptr_eq(pick(0, UNIT_PREEMPTED), running);
    ck_assert(!sched_may_trade(running, running) && !sched_may_trade(running, alike));
    sched_wake(alike, now);
    ck_assert(sched_may_trade(running, alike));
    for (unsigned i = 0; i < COUNT_OF(unlike); i++) {
        sched_wake(unlike[i], now);
        ck_assert(!sched_may_trade(running, unlike[i]));
    }

    /* CPU 1 has yet to pick, and may take the other. */
    sched_set_affinity(running, cpus("all"), cpus("all"), now);
    sched_set_affinity(alike, cpus("all"), cpus("all"), now);
    ck_assert(!sched_may_trade(running, alike));
}
END_TEST

/* A little into a hog's rate limit. Says whether it got the CPU, which it then gives back. */
static bool gets_in_for_io(struct sched_unit *unit, const struct sched_unit *spared)
{
    now += 10 * MICROSECOND;
    sched_mark_urgent(unit, spared);

    bool runs = woken(unit)->running;
    if (runs)
        pick(0, UNIT_BLOCKED);
    return runs;
}

START_TEST(a_wake_for_io_cuts_the_rate_limit_short_only_so_often)
{
    boot(1, 1, 1, "");

    struct sched_unit *unit = sleeper(domain(256, 0), "all", "all");
    unsigned times = 0;
    hog(256, "all");
    while (times < 100 && gets_in_for_io(unit, NULL))
        times++;
    ck_assert(times >= 8 && times <= 10);
}

START_TEST(the_sender_keeps_its_rate_limit_as_all_do_with_the_option_off)
{
    for (unsigned off = 0; off < 2; off++) {
        boot(1, 1, 1, off ? "credit2_urgent_io=off" : "");

        struct sched_unit *unit = sleeper(domain(256, 0), "all", "all"), *busy = hog(256, "all");
        ck_assert(!gets_in_for_io(unit, off ? NULL : busy));
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_alike_units_that_wait_in_vain_are_traded);
    tcase_add_loop_test(tests, credit_does_not_wrap_after_an_overrun_and_still_beats_idle, 0,
                        COUNT_OF(overruns));
    tcase_add_loop_test(tests, a_stall_of_the_host_starves_nobody_afterwards, 0, COUNT_OF(stalled));
    tcase_add_test(tests, a_debt_run_up_at_a_low_weight_does_not_outlast_it);
    tcase_add_loop_test(tests, one_reset_lifts_the_chosen_unit_out_of_debt, 0, COUNT_OF(overruns));
    tcase_add_test(tests, a_unit_that_cannot_run_here_does_not_end_the_scan);
    tcase_add_test(tests, a_unit_without_budget_does_not_end_the_scan);
    tcase_add_loop_test(tests, pinning_neither_adds_nor_suppresses_resets, 0, 2);
    tcase_add_test(tests, a_reset_first_charges_units_that_run_elsewhere);
    tcase_add_test(tests, tiny_bursts_are_charged_in_full);
    tcase_add_test(tests, two_equal_hogs_get_slices_like_three);
    tcase_add_loop_test(tests, two_wakes_tickle_two_cpus, 0, 3);
    tcase_add_test(tests, idle_masks_are_current_before_balancing);
    tcase_add_test(tests, migrating_a_running_unit_pokes_its_cpu);
    tcase_add_test(tests, an_idle_core_is_preferred_to_an_idle_thread);
    tcase_add_test(tests, siblings_in_another_runqueue_do_not_hide_an_idle_core);
    tcase_add_test(tests, a_backward_step_of_the_clock_counts_as_nothing);
    tcase_add_test(tests, load_is_never_negative);
    tcase_add_test(tests, load_tracks_a_unit_that_keeps_running);
    tcase_add_test(tests, the_balancer_ends_when_nothing_can_move);
    tcase_add_test(tests, an_idle_soft_cpu_is_preferred);
    tcase_add_test(tests, a_soft_set_with_no_cpu_that_exists_falls_back_to_hard);
    tcase_add_test(tests, no_unit_of_a_capped_domain_starves);
    tcase_add_test(tests, a_parked_unit_runs_again_after_a_move);
    tcase_add_loop_test(tests, credit1_boosts_a_wake_but_not_a_migration, 0, 2);
    tcase_add_test(tests, credit1_parks_nothing_and_says_so);
    tcase_add_test(tests, credit1_does_not_steal_a_yielder);
    tcase_add_test(tests, a_wake_for_io_cuts_the_rate_limit_short_only_so_often);
    tcase_add_test(tests, the_sender_keeps_its_rate_limit_as_all_do_with_the_option_off);
}

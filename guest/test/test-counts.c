/*
 * What crossings and flushes cost, by the hypervisor's counters. It checks what
 * holds under any options, and prints the rest for the boot tests to judge.
 * With ceiling=1, the flush policy must have a fixed ceiling, which it finds.
 * With parallel=1, vCPUs 1 and 2 must share a CPU that vCPU 0 does not use.
 */
#include "guest/lib/guest.h"

#define PATIENCE      (60 * SECOND)
#define RUN_PAGES     4
#define LONGEST_RANGE 256 /* pages */
#define NULL_CALL     0x7e57

enum { SELF = 1, SPINNER = 2, SLEEPER = 4 }; /* masks of vCPUs 0, 1 and 2 */

typedef void operation(u64 argument);

static u64 targets = SELF;
static bool spinning, has_ceiling;
static u64 heartbeat;
static struct counters bare_hypercall;

static struct counters difference(struct counters a, struct counters b)
{
#define SUBTRACT(name) a.name -= b.name;
    COUNTERS(SUBTRACT)
#undef SUBTRACT
    return a;
}

/* Waits to see the spinner run, and returns when it got its CPU. */
static u64 spinner_arrival(void)
{
    if (!spinning)
        return 0;

    struct runstate_info before = runstate_of(1);
    for (u64 beat = READ_ONCE(heartbeat); beat == READ_ONCE(heartbeat);)
        continue;
    return before.state == RUN_RUNNING ? before.entered : UINT64_MAX;
}

/* The counts of a run that nothing disturbed, and of reading them. */
static struct counters sample(operation *run, u64 argument)
{
    run(argument); /* which may have to set something up */
    for (i64 deadline = now() + PATIENCE; now() < deadline;) {
        u64 arrival = spinner_arrival();
        struct counters before = read_counters();
        run(argument);
        struct counters used = difference(read_counters(), before);

        if (!used.interrupts && !used.switches && (!spinning || runstate_of(1).entered == arrival))
            return used;
    }
    panic("every measurement was disturbed");
}

static void nothing(u64 unused)
{
    (void)unused;
}

static struct counters cost_of(operation *run, u64 argument)
{
    return difference(sample(run, argument), sample(nothing, 0));
}

static void report(const char *what, struct counters cost)
{
    print("%s: cr3_writes=%ld cr4_writes=%ld root_copies=%ld full_flushes=%ld page_flushes=%ld\n",
          what, cost.cr3_writes, cost.cr4_writes, cost.root_copies, cost.full_flushes,
          cost.page_flushes);
}

/* Crossings */

static void plain_hypercall(u64 unused)
{
    (void)unused;
    hypercall(HC_XEN_VERSION, VERSION_NUMBER);
}

static void load_root(u64 mfn)
{
    MUST(mmuext(MMUEXT_KERNEL_ROOT, mfn, 0));
}

/* A boot test finds this by its name, and single-steps from here. */
static u64 make_null_calls(u64 count)
{
    for (; count; count--)
        __asm__ volatile("syscall" : : "a"(NULL_CALL) : "rcx", "r11", "memory");
    return 0;
}

static void serve_null_call(struct frame *frame)
{
    if (frame->rax != NULL_CALL)
        user_stop(frame);
}

static void visit_user_mode(u64 calls)
{
    user_call(make_null_calls, calls);
}

static void test_crossings(void)
{
    struct counters cost = cost_of(plain_hypercall, 0);

    CHECK(cost.hypercalls == 1 && cost.system_calls == 0 && cost.exceptions == 0);
    report("hypercall", cost);

    trap_handle(TRAP_SYSCALL, serve_null_call);
    struct counters with_call = sample(visit_user_mode, 1);
    cost = difference(with_call, sample(visit_user_mode, 0));
    CHECK(cost.hypercalls == 1 && cost.system_calls == 1 && cost.exceptions == 0);
    report("system call", cost);

    report("root load", cost_of(load_root, mfn_of(kernel_root())));
}

/* Flushes */

/* Without the crossing, which has flushes of its own under xpti=naive. */
static struct counters flush_cost(operation *run, u64 argument)
{
    return difference(sample(run, argument), bare_hypercall);
}

static void flush_bytes(u64 bytes)
{
    MUST(flush_range(SHARED_AREA, bytes, targets));
}

static void flush_from_last_byte(u64 bytes)
{
    MUST(flush_range(SHARED_AREA - 1, bytes, targets));
}

static void flush_from_top_page(u64 bytes)
{
    MUST(flush_range((void *)-PAGE_SIZE, bytes, targets));
}

static struct mmuext_op invlpg_op(u64 page)
{
    return (struct mmuext_op){MMUEXT_INVLPG_MULTI, (u64)SHARED_AREA + page * PAGE_SIZE,
                              (u64)&targets};
}

static void run_in_list(u64 downwards)
{
    struct mmuext_op ops[RUN_PAGES];

    for (u64 i = 0; i < RUN_PAGES; i++)
        ops[i] = invlpg_op(downwards ? RUN_PAGES - i : i);
    MUST(hypercall(HC_MMUEXT_OP, ops, RUN_PAGES, NULL, DOMID_SELF));
}

static void run_in_multicall(u64 downwards)
{
    struct mmuext_op ops[RUN_PAGES];
    struct multicall calls[RUN_PAGES];

    for (u64 i = 0; i < RUN_PAGES; i++) {
        ops[i] = invlpg_op(downwards ? RUN_PAGES - i : i);
        calls[i] = CALL(HC_MMUEXT_OP, &ops[i], 1, NULL, DOMID_SELF);
    }
    MUST(multicall(calls, RUN_PAGES));
}

/* One flush of so many pages, here if this vCPU is named, and one IPI if the spinner is. */
static void check_flush(struct counters cost, u64 pages, u64 ceiling)
{
    bool here = targets & SELF, remote = pages && spinning && (targets & SPINNER);
    bool free_choice = !has_ceiling && pages && pages <= LONGEST_RANGE;
    bool full = free_choice ? cost.full_flushes != 0 : pages > ceiling;
    bool passed = CHECK_EQ(cost.page_flushes, here && !full ? pages : 0);

    passed &= CHECK_EQ(cost.full_flushes, here && full);
    passed &= CHECK_EQ(cost.shootdowns, remote);
    passed &= CHECK_EQ(cost.flush_ipis, remote);
    if (!passed)
        print("that was %ld pages on vCPUs %lx\n", pages, targets);
}

/* The most pages that are flushed one by one, up to LONGEST_RANGE. */
static u64 find_ceiling(void)
{
    u64 low = 0, high = LONGEST_RANGE;

    while (low < high) {
        u64 pages = (low + high + 1) / 2;
        if (flush_cost(flush_bytes, pages * PAGE_SIZE).full_flushes)
            high = pages - 1;
        else
            low = pages;
    }
    return low;
}

static u64 test_flushes(u64 vcpu_mask)
{
    targets = vcpu_mask;
    u64 ceiling = !(targets & SELF) ? 0 : has_ceiling ? find_ceiling() : RUN_PAGES;
    const u64 sizes[] = {0, 1, ceiling, MIN(ceiling + 1, LONGEST_RANGE)};

    for (unsigned i = 0; i < COUNT_OF(sizes); i++)
        check_flush(flush_cost(flush_bytes, sizes[i] * PAGE_SIZE), sizes[i], ceiling);
    check_flush(flush_cost(flush_from_last_byte, 0), 0, ceiling);
    check_flush(flush_cost(flush_from_last_byte, 1), 1, ceiling);
    check_flush(flush_cost(flush_from_last_byte, 2), 2, ceiling);
    if (ceiling && ceiling < LONGEST_RANGE)
        check_flush(flush_cost(flush_from_last_byte, ceiling * PAGE_SIZE), ceiling + 1, ceiling);
    check_flush(flush_cost(flush_from_top_page, PAGE_SIZE), 1, ceiling);
    check_flush(flush_cost(flush_from_top_page, PAGE_SIZE + 1), UINT64_MAX, ceiling);
    check_flush(flush_cost(flush_bytes, 64 * GIB), UINT64_MAX, ceiling);

    for (u64 downwards = 0; downwards < 2; downwards++) {
        check_flush(flush_cost(run_in_list, downwards), RUN_PAGES, ceiling);
        check_flush(flush_cost(run_in_multicall, downwards), RUN_PAGES, ceiling);
    }
    return ceiling;
}

static void report_ceiling(const char *cpus, u64 ceiling)
{
    if (has_ceiling)
        print("ceiling on %s: %lu\n", cpus, ceiling);
}

static void spin(void *unused)
{
    (void)unused;
    while (READ_ONCE(spinning))
        WRITE_ONCE(heartbeat, heartbeat + 1);
}

static void leave_traces(void *unused)
{
    (void)unused;
    visit_user_mode(1);
}

/*
 * The sleeper last ran on the spinner's CPU, which must be left alone unless the spinner is named.
 */
static void test_shootdowns(void)
{
    vcpu_start(2, leave_traces, NULL);
    vcpu_join(2);
    while (runstate_of(2).state != RUN_BLOCKED)
        yield();
    spinning = true;
    vcpu_start(1, spin, NULL);

    report_ceiling("two CPUs", test_flushes(SELF | SPINNER | SLEEPER));
    test_flushes(SPINNER);
    test_flushes(SLEEPER);
    test_flushes(SELF | SLEEPER);
    WRITE_ONCE(spinning, false);
    vcpu_join(1);
}

int guest_main(void)
{
    require_pv();
    if (!CHECK(has_thimble_calls()))
        return 1;
    test_crossings();
    bare_hypercall = sample(plain_hypercall, 0);
    has_ceiling = parameter_number("ceiling", 0);
    report_ceiling("one CPU", test_flushes(SELF));
    if (parameter_number("parallel", 0))
        test_shootdowns();
    return 0;
}

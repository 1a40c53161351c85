/* The clocks, the timer and the run state. A busy host may make things late, but never early. */
#include "guest/lib/guest.h"

#define PATIENCE   (5 * SECOND)
#define SHORT_WAIT (20 * MILLISECOND)
/* Between the guest's reading of the clock and the hypervisor's. */
#define CLOCK_ERROR MILLISECOND
#define YEAR_2020   (1577836800 * SECOND)

static i64 fired_at;
static unsigned firings;

static void fire(u32 port)
{
    (void)port;
    fired_at = now();
    __atomic_fetch_add(&firings, 1, __ATOMIC_RELEASE);
}

static bool fires(void)
{
    for (i64 deadline = now() + PATIENCE; !READ_ONCE(firings) && now() < deadline;)
        continue;
    return __atomic_exchange_n(&firings, 0, __ATOMIC_ACQUIRE) == 1;
}

static void test_clocks(void)
{
    i64 last = now(), wall = wall_clock();
    unsigned steps_back = 0;

    for (unsigned i = 0; i < 1000; i++) {
        i64 time = now();
        steps_back += time < last;
        last = time;
        if (i % 100 == 0)
            yield();
    }
    CHECK_EQ(steps_back, 0);
    CHECK_LT(YEAR_2020, wall);
    CHECK_LT(wall, wall_clock());
}

static void test_timer(void)
{
    i64 deadline = now() + SHORT_WAIT;

    timer_start(deadline, fire);
    CHECK(fires());
    CHECK_LE(deadline - CLOCK_ERROR, fired_at);

    timer_start(1, fire);
    CHECK(fires());
    timer_start(NEVER, fire);
    sleep_for(SHORT_WAIT);
    CHECK_EQ(firings, 0);
    timer_start(now() + SHORT_WAIT, fire);
    CHECK(fires());

    deadline = now() + SHORT_WAIT;
    events_disable();
    timer_start(deadline, fire);
    events_block();
    CHECK(fires());
    CHECK_LE(deadline - CLOCK_ERROR, fired_at);
}

static void test_cancelling(bool by_stopping)
{
    i64 deadline = now() + 5 * SHORT_WAIT;

    timer_start(deadline, fire);
    if (by_stopping)
        timer_stop();
    else
        timer_start(NEVER, fire);
    bool in_time = now() < deadline;
    sleep_until(deadline + SHORT_WAIT);
    CHECK(firings == 0 || !in_time);
    firings = 0;
}

static void test_timer_requests(void)
{
    struct singleshot_request past = {1, SINGLESHOT_FUTURE};

    CHECK_OK(hypercall(HC_SET_TIMER_OP, now() + MILLISECOND));
    CHECK(fires());
    CHECK_OK(hypercall(HC_SET_TIMER_OP, 0));
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_SET_SINGLESHOT, 0, &past));
    CHECK(fires());
    past.flags = 0;
    CHECK_REFUSED(hypercall(HC_VCPU_OP, VCPU_SET_SINGLESHOT, 1, &past));
    sleep_for(SHORT_WAIT);
    CHECK_EQ(firings, 0);
}

static i64 total_time(const struct runstate_info *info)
{
    i64 total = 0;

    for (unsigned state = 0; state < RUN_STATES; state++)
        total += (i64)info->time[state];
    return total;
}

static void await_first_blocked(void *unused)
{
    (void)unused;
    while (runstate_of(0).state != RUN_BLOCKED)
        sleep_for(MILLISECOND);
}

/* A sleep would not do: on a busy host its deadline can pass before it begins. */
static void block_briefly(void)
{
    vcpu_start(1, await_first_blocked, NULL);
    vcpu_join(1);
}

static void test_runstate(void)
{
    CHECK_EQ(runstate_of(1).state, RUN_OFFLINE);

    i64 start = now();
    struct runstate_info before = runstate_of(0);

    spin_for(SHORT_WAIT);
    sleep_for(5 * SHORT_WAIT);
    block_briefly();
    struct runstate_info after = runstate_of(0);
    i64 accounted = total_time(&after) - total_time(&before);

    CHECK_EQ(after.state, RUN_RUNNING);
    CHECK_LT(before.entered, after.entered);
    CHECK_LT(before.time[RUN_RUNNING], after.time[RUN_RUNNING]);
    CHECK_LT(before.time[RUN_BLOCKED], after.time[RUN_BLOCKED]);
    CHECK_EQ(before.time[RUN_OFFLINE], after.time[RUN_OFFLINE]);
    CHECK_LE(6 * SHORT_WAIT - CLOCK_ERROR, accounted);
    CHECK_LE(accounted, now() - start + CLOCK_ERROR);
}

static i64 register_runstate(unsigned vcpu, const void *area)
{
    return hypercall(HC_VCPU_OP, VCPU_REGISTER_RUNSTATE, vcpu, &area);
}

static u64 spin_in_user_mode(u64 duration)
{
    spin_for((i64)duration);
    return 0;
}

static void test_runstate_area(void)
{
    struct runstate_info *area = (struct runstate_info *)KERNEL_AREA;

    MUST(map(area, entry_for(page_alloc(), PTE_DATA)));
    area->state = RUN_STATES;
    CHECK_OK(hypercall(HC_VM_ASSIST, ASSIST_ENABLE, ASSIST_RUNSTATE_FLAG));
    CHECK_OK(register_runstate(0, area));
    CHECK_EQ(area->state, RUN_RUNNING);

    u64 blocked = area->time[RUN_BLOCKED];
    user_call(spin_in_user_mode, SHORT_WAIT);
    block_briefly();
    CHECK_LT(blocked, area->time[RUN_BLOCKED]);
    CHECK_EQ(area->entered & RUNSTATE_UPDATING, 0);

    /* An area that goes away is the guest's loss, and nothing more. */
    MUST(unmap(area));
    sleep_for(SHORT_WAIT);
    CHECK_OK(register_runstate(0, NULL));
}

int guest_main(void)
{
    test_clocks();
    test_timer();
    test_cancelling(true);
    test_cancelling(false);
    test_timer_requests();
    test_runstate();
    test_runstate_area();
    return 0;
}

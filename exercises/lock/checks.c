/* vCPUs are fibers. Any may lose its CPU before any access to memory, for any length of time. */
#include "exercises/checks.h"
#include "exercises/accesses.h"
#include "exercises/lock/rwlock.h"
#include "scripts/host/tlb_model/machine.h"
#include "test/model/fiber.h"
#include "test/model/random.h"

#define VCPUS    4
#define ROUNDS   4000
#define PATIENCE 100000 /* steps for one round */

enum job { IDLE, READ, WRITE };

static struct player {
    struct fiber *fiber;
    enum job job;
    bool inside, stay; /* it has the lock; and is to keep it */
    bool asleep, kicked, masked;
    unsigned spins, entered; /* the second counts entries of all vCPUs, up to its own */
} players[VCPUS], *me;

#define for_each_player(each) for (struct player *each = players; each < players + VCPUS; each++)

u64 random_state = 1;
static struct rwlock lock;
static bool only_spin, interrupts, writer_frees, freed;
static unsigned entries, sleeps, kicks;

void before_access(const volatile void *address)
{
    fiber_yield();
    if (freed && (u64)address - (u64)&lock < sizeof(lock))
        violation("a reader touched the lock after the writer had taken, released and freed it");
}

/* Memory is sequentially consistent here. */
void full_fence(void)
{
}

static void relax(void)
{
    me->spins++;
    fiber_yield();
}

/* The first is vCPU 0, and the last has the highest number that there can be. */
static unsigned number_of(const struct player *player)
{
    return (player - players) * (TICKET_CPUS - 1) / (VCPUS - 1);
}

static unsigned self(void)
{
    return only_spin ? TICKET_NOBODY : number_of(me);
}

static bool disable(void)
{
    bool enabled = !me->masked;

    me->masked = true;
    return enabled;
}

static void restore(bool enabled)
{
    me->masked = !enabled;
}

static void clear(void)
{
    fiber_yield();
    me->kicked = false;
}

static void wait_for_kick(bool enabled)
{
    (void)enabled;
    if (only_spin)
        violation("wait() was called, though self() gave TICKET_NOBODY");
    if (!me->masked)
        violation("wait() was called without disable(), so a handler may have used the kick");
    sleeps++;
    me->asleep = true;
    do
        fiber_yield();
    while (!me->kicked && !(interrupts && one_in(4)));
    me->asleep = false;
}

static void kick(unsigned cpu)
{
    fiber_yield();
    kicks++;
    for_each_player(player) player->kicked |= number_of(player) == cpu;
}

const struct ticket_backend *ticket_backend = &(const struct ticket_backend){
    .relax = relax,
    .self = self,
    .disable = disable,
    .restore = restore,
    .clear = clear,
    .wait = wait_for_kick,
    .kick = kick,
};

static void hold(void)
{
    for_each_player(other) if (other->inside && (other->job == WRITE || me->job == WRITE))
        violation("a writer and a %s hold the lock together",
                  other->job == me->job ? "second writer" : "reader");
    me->inside = true;
    me->entered = ++entries;
    do
        fiber_yield();
    while (me->stay || !one_in(4));
    me->inside = false;
}

static void play(void)
{
    for (;; fiber_yield()) {
        bool masked = me->masked = one_in(2);

        (me->job == READ ? rwlock_read : rwlock_write)(&lock);
        hold();
        (me->job == READ ? rwlock_end_read : rwlock_end_write)(&lock);
        if (me->masked != masked)
            violation("the lock left interrupts %s", masked ? "enabled" : "disabled");
        freed |= writer_frees && me->job == WRITE;
        me->job = IDLE;
    }
}

static void run(struct player *player, unsigned steps)
{
    if (!player->fiber)
        player->fiber = fiber_create(play);
    for (me = player; steps && me->job; steps--)
        fiber_resume(me->fiber);
}

/* It runs alone until it has the lock, which it keeps, or has had ample time to fall asleep. */
static struct player *arrive(unsigned index, enum job job)
{
    players[index].job = job;
    players[index].stay = true;
    run(&players[index], 200 + 20 * ticket_threshold);
    return &players[index];
}

static bool anyone_busy(void)
{
    unsigned busy = 0, stuck = 0;

    for_each_player(player)
    {
        busy += player->job != IDLE;
        stuck += player->asleep && !player->kicked;
    }
    if (busy && stuck == busy && !interrupts)
        violation("a lost wake-up: nobody holds the lock, and all who want it are asleep");
    return busy;
}

static void finish(void)
{
    for_each_player(player) player->stay = false;
    for (unsigned turn = 0; anyone_busy(); turn++) {
        if (turn == PATIENCE)
            violation("a vCPU waits for ever");
        run(&players[random_below(VCPUS)], 1 + random_below(one_in(4) ? 40 : 3));
    }
}

static void contend(void)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        ticket_threshold = random_below(3);
        for_each_player(player) player->job = random_below(3);
        finish();
    }
}

START_TEST(a_writer_is_alone_among_vcpus_that_only_spin)
{
    only_spin = true;
    contend();
}

START_TEST(no_kick_is_lost)
{
    contend();
    ck_assert_msg(sleeps, "nobody ever slept");
}

START_TEST(a_sleep_that_ends_without_a_kick_does_no_harm)
{
    interrupts = true;
    contend();
}

START_TEST(readers_share_the_lock)
{
    ticket_threshold = 10;
    for (unsigned i = 0; i < VCPUS; i++)
        ck_assert_msg(arrive(i, READ)->inside, "reader %u has to wait", i + 1);
    finish();
}

/* Every list of four arrivals. A reader need not keep its place among other readers. */
START_TEST(nobody_overtakes)
{
    ticket_threshold = 10;
    for (unsigned writers = 0; writers < BIT(VCPUS); writers++) {
        for (unsigned i = 0; i < VCPUS; i++)
            arrive(i, writers & BIT(i) ? WRITE : READ);
        finish();
        for (unsigned late = 0; late < VCPUS; late++)
            for (unsigned early = 0; early < late; early++)
                ck_assert_msg(!(writers & (BIT(early) | BIT(late))) ||
                                  players[early].entered < players[late].entered,
                              "a %s got in before a %s that came earlier",
                              writers & BIT(late) ? "writer" : "reader",
                              writers & BIT(early) ? "writer" : "reader");
    }
}

START_TEST(a_waiter_spins_to_the_threshold_and_then_sleeps)
{
    ticket_threshold = 100;
    arrive(0, _i ? WRITE : READ);
    players[1].kicked = true; /* left over from another lock */

    const struct player *waiter = arrive(1, _i < 2 ? WRITE : READ);
    ck_assert_msg(waiter->asleep && sleeps == 1, "it called wait() %u times, and should once",
                  sleeps);
    ck_assert_msg(waiter->spins + 1 >= ticket_threshold && waiter->spins <= ticket_threshold + 1,
                  "it called relax() %u times, with a threshold of 100", waiter->spins);
    finish();
}

START_TEST(nobody_is_kicked_once_the_contention_is_over)
{
    ticket_threshold = 10;
    arrive(0, READ);
    ck_assert_msg(arrive(1, WRITE)->asleep, "a writer did not sleep while a reader had the lock");
    finish();
    kicks = 0;
    for (unsigned i = 0; i < VCPUS; i++) {
        arrive(i, i % 2 ? WRITE : READ);
        finish();
    }
    ck_assert_msg(!kicks, "there were %u kicks, each a hypercall, with nobody waiting", kicks);
}

START_TEST(the_next_owner_may_free_the_lock)
{
    writer_frees = interrupts = true;
    ticket_threshold = 1;
    for (unsigned round = 0; round < ROUNDS / 4; round++) {
        lock = (struct rwlock){0};
        freed = false;
        arrive(0, READ);
        players[1].job = WRITE;
        finish();
    }
}

const struct check checks[] = {
    {&readers_share_the_lock, 1},
    {&a_writer_is_alone_among_vcpus_that_only_spin, 1},
    {&nobody_overtakes, 1},
    {&a_waiter_spins_to_the_threshold_and_then_sleeps, 3},
    {&no_kick_is_lost, 1},
    {&a_sleep_that_ends_without_a_kick_does_no_harm, 1},
    {&nobody_is_kicked_once_the_contention_is_over, 1},
    {&the_next_owner_may_free_the_lock, 1},
    {0},
};

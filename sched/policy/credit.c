/*
 * Credit1, the baseline. Each CPU has a queue in which units are served by
 * class, first come first served. Once a slice, credit is shared out by weight:
 * a unit in debt is OVER, any other UNDER, and one that wakes while UNDER has
 * BOOST until a tick finds it running. Credit is in nanoseconds.
 */
#include "sched/sched.h"

#define TICKS_PER_SLICE 3
#define STEAL_INTERVAL  MILLISECOND

enum rank { IDLE = -2, OVER, UNDER, BOOST }; /* UNDER is 0, so that units start with it */

struct credit_unit {
    enum rank rank;
    i64 charged; /* up to when, while it runs */
    bool full;   /* in this sharing, its share is a whole CPU */
};

static struct credit_cpu {
    struct list queue;
    struct sched_unit *yielder; /* it stays in this queue until the CPU chooses again */
    i64 slice_end, next_tick, next_steal;
} cpus[CPUSET_SIZE];

static struct list active; /* by `member`: the units that credit is shared among */
static cpuset_t idle;      /* and not yet poked */
static i64 next_sharing;

static struct credit_unit *c1(const struct sched_unit *unit)
{
    return POLICY_DATA(struct credit_unit, unit);
}

static enum rank rank_of(const struct sched_unit *unit)
{
    return unit ? c1(unit)->rank : IDLE;
}

static i64 slice(void)
{
    return sched_machine.options.credit_slice_ms * MILLISECOND;
}

static void burn(struct sched_unit *unit, i64 now)
{
    unit->credit -= now - c1(unit)->charged;
    c1(unit)->charged = now;
}

/* The unit leaves any queue that it is in. */
static void enqueue(struct sched_unit *unit, unsigned cpu)
{
    list_remove(&unit->link);
    list_insert_before(&cpus[cpu].queue, &unit->link);
    unit->queue = cpu;
}

/* An idle CPU steals the unit; otherwise its own CPU is poked if the unit outranks what runs. */
static void queue_and_tickle(struct sched_unit *unit, bool may_preempt)
{
    unsigned home = cpuset_has(&unit->hard, unit->cpu) ? unit->cpu : cpuset_next(&unit->hard, 0);
    cpuset_t free = cpuset_and(idle, unit->hard);

    if (!cpuset_empty(free) && !cpuset_has(&free, home))
        home = cpuset_next(&free, 0);
    enqueue(unit, home);
    if (cpuset_has(&free, home) ||
        (may_preempt && rank_of(unit) > rank_of(sched_machine.current[home]))) {
        cpuset_remove(&idle, home);
        sched_poke(home);
    }
}

/* No unit can use more than one CPU. What it cannot use goes to the others. */
static void find_full_shares(i64 *total, i64 *weight)
{
    for (bool again = true; again;) {
        again = false;
        for_each_in_list (unit, &active, struct sched_unit, member) {
            if (!c1(unit)->full && *total * unit->domain->weight > slice() * *weight) {
                c1(unit)->full = again = true;
                *total -= slice();
                *weight -= unit->domain->weight;
            }
        }
    }
}

static void share_credit(i64 now)
{
    i64 total = slice() * sched_machine.cpu_count, weight = 0;

    for_each_in_list (unit, &active, struct sched_unit, member) {
        c1(unit)->full = false;
        weight += unit->domain->weight;
    }
    find_full_shares(&total, &weight);
    for_each_in_list (unit, &active, struct sched_unit, member) {
        if (unit->running)
            burn(unit, now);
        unit->credit += c1(unit)->full || !weight ? slice() : total * unit->domain->weight / weight;
        unit->credit = MAX(unit->credit, -slice());
        c1(unit)->rank = unit->credit < 0 ? OVER : UNDER;
        if (unit->credit > slice()) {
            unit->credit /= 2;
            list_remove(&unit->member);
        }
    }
    next_sharing = ROUND_DOWN(now, slice()) + slice();
}

static void tick(struct sched_unit *unit)
{
    if (c1(unit)->rank == BOOST)
        c1(unit)->rank = UNDER;
    if (list_empty(&unit->member))
        list_insert_before(&active, &unit->member);
}

/* The first of the highest class, if that is above `floor`. */
static struct sched_unit *best_in(unsigned owner, unsigned cpu, enum rank floor, i64 now)
{
    /* A warm cache is no reason to leave a CPU idle. */
    i64 hot_for = floor == IDLE ? 0 : sched_machine.options.migration_delay_us * MICROSECOND;
    struct sched_unit *best = NULL;

    for_each_in_list (unit, &cpus[owner].queue, struct sched_unit, link)
        if (rank_of(unit) > MAX(floor, rank_of(best)) && cpuset_has(&unit->hard, cpu) &&
            (owner == cpu || (unit != cpus[owner].yielder && now - unit->since >= hot_for)))
            best = unit;
    return best;
}

/* A CPU with nothing better than OVER looks in the others' queues for a higher class. */
static struct sched_unit *steal(unsigned cpu, struct sched_unit *local, i64 now)
{
    if (rank_of(local) > OVER || (local && now < cpus[cpu].next_steal))
        return local;
    cpus[cpu].next_steal = now + STEAL_INTERVAL;
    for (unsigned step = 1; step < sched_machine.cpu_count; step++) {
        unsigned owner = (cpu + step) % sched_machine.cpu_count;
        struct sched_unit *unit = best_in(owner, cpu, rank_of(local), now);
        if (unit)
            return unit;
    }
    return local;
}

/* `incumbent` could go on. Within its slice only a higher class stops it; after, its own too. */
static struct sched_unit *choose(unsigned cpu, struct sched_unit *incumbent, bool yield, i64 now)
{
    bool in_slice = incumbent && !yield && now < cpus[cpu].slice_end;

    if (incumbent && !yield && sched_grace(incumbent, now))
        return incumbent;

    /* An idle CPU was poked for the first in its queue, which would need a second poke. */
    if (!sched_machine.current[cpu] && !list_empty(&cpus[cpu].queue))
        return CONTAINER_OF(cpus[cpu].queue.next, struct sched_unit, link);

    enum rank floor = !incumbent || yield ? IDLE : rank_of(incumbent) - !in_slice;
    struct sched_unit *best = best_in(cpu, cpu, in_slice ? MAX(floor, UNDER) : floor, now);
    if (in_slice && !best)
        return incumbent;
    return steal(cpu, best ? best : incumbent, now);
}

/* Units that wait here must not while CPUs idle. */
static void offer_queue(unsigned cpu)
{
    if (cpuset_empty(idle))
        return;
    for_each_in_list (unit, &cpus[cpu].queue, struct sched_unit, link)
        if (unit != cpus[cpu].yielder && cpuset_meets(idle, unit->hard))
            queue_and_tickle(unit, false);
}

static struct sched_choice pick(unsigned id, struct sched_unit *current, bool yield, i64 now)
{
    struct credit_cpu *cpu = &cpus[id];
    i64 interval = slice() / TICKS_PER_SLICE;

    if (current)
        burn(current, now);
    if (current && now >= cpu->next_tick)
        tick(current);
    if (now >= next_sharing)
        share_credit(now);
    cpu->next_tick = ROUND_DOWN(now, interval) + interval;

    bool stays = current && current->runnable && cpuset_has(&current->hard, id);
    struct sched_unit *next = choose(id, stays ? current : NULL, yield, now);
    if (next && (next != current || now >= cpu->slice_end)) {
        list_remove(&next->link);
        next->queue = id;
        c1(next)->charged = now;
        cpu->slice_end = now + slice();
    }
    sched_commit(id, next, now);
    cpuset_put(&idle, id, !next);
    if (stays && current != next)
        enqueue(current, id);
    else if (current && current->runnable && !stays)
        queue_and_tickle(current, false);
    cpu->yielder = yield && stays && current != next ? current : NULL;
    offer_queue(id);
    if (!next)
        return (struct sched_choice){NULL, NEVER};

    /* One that outranks `next` and was held off by the rate limit gets in when that ends. */
    i64 until = MIN(cpu->slice_end, cpu->next_tick), grace = sched_grace(next, now);
    if (grace && best_in(id, id, MAX(rank_of(next), UNDER), now))
        until = MIN(until, now + grace);
    return (struct sched_choice){next, until};
}

static void wake(struct sched_unit *unit, i64 now)
{
    (void)now;
    if (c1(unit)->rank == UNDER)
        c1(unit)->rank = BOOST;
    queue_and_tickle(unit, true);
}

static void init(void)
{
    memset(cpus, 0, sizeof(cpus));
    for (unsigned cpu = 0; cpu < sched_machine.cpu_count; cpu++) {
        list_init(&cpus[cpu].queue);
        sched_machine.queues[cpu] = cpu;
    }
    list_init(&active);
    idle = sched_machine.cpus;
    next_sharing = 0;
}

/* A move is no wake-up, and earns no BOOST. */
static void adjust(struct sched_unit *unit, i64 now)
{
    (void)now;
    if (!list_empty(&unit->link))
        queue_and_tickle(unit, false);
}

const struct scheduler credit_scheduler = {
    .wake = wake,
    .pick = pick,
    .init = init,
    .adjust = adjust,
    .has_credit = true,
};

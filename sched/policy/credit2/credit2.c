/* Credit2's choice of unit. sched/policy/credit2/credit2.h has the overview. */
#include "sched/policy/credit2/credit2.h"

#define TURNS_AWAITED 256 /* at most, for a whole turn */
#define TURN_DIVISOR  32  /* at most */

static i64 head_credit(const struct runqueue *runqueue)
{
    return list_empty(&runqueue->queue)
               ? CREDIT_IDLE
               : CONTAINER_OF(runqueue->queue.next, struct sched_unit, link)->credit;
}

/*
 * A turn lasts for the rate limit. A unit with a tiny share would get so few such turns that one
 * more or less would matter, so it gets shorter ones, more often.
 */
static i64 turn_for(const struct sched_unit *unit)
{
    i64 whole = whole_turn();
    i64 bearable = (i64)unit->domain->weight * sched_machine.cpu_count * TURNS_AWAITED;

    if (credit2.queued_weight <= bearable)
        return whole;
    return MAX(whole * bearable / credit2.queued_weight, whole / TURN_DIVISOR);
}

/* Until its credit falls to that of the next in line, or to nothing. */
static i64 slice(const struct sched_unit *unit, i64 now)
{
    i64 lead = unit->credit - MAX(head_credit(c2(unit)->runqueue), 0);
    i64 time = MAX(lead, 0) * c2(unit)->weight / (credit2.max_weight * WEIGHT_ONE);

    if (unit->domain->cap)
        time = MIN(time, c2(unit)->budget);

    /*
     * A unit that wakes during the grace tickles nobody, so on a full machine look again after it.
     */
    if (credit2.queued && grace(unit, now))
        time = 0;
    time = MIN(time, OPTIONS.shortcuts ? SLICE_MOST : 2 * MILLISECOND);
    return MAX(time, MAX(grace(unit, now), MIN(c2(unit)->turn, SLICE_LEAST)));
}

/*
 * A unit from elsewhere must lead by enough to pay for a cold cache, unless ours is deep in debt.
 */
static bool beats(const struct sched_unit *unit, const struct sched_unit *incumbent, unsigned cpu)
{
    bool stranger = unit->cpu != cpu || !cpuset_has(&unit->soft, cpu);
    bool resisted = stranger && incumbent->credit > -CREDIT_START;
    i64 lead = lead_over(incumbent, unit);

    return lead > 0 && (!resisted || lead >= OPTIONS.migrate_resist_us * MICROSECOND) &&
           !credit_shields(incumbent, unit);
}

/* The best unit in the queue that beats `incumbent`, which may be NULL. */
static struct sched_unit *challenger(struct credit2_cpu *cpu, const struct sched_unit *incumbent,
                                     i64 now)
{
    i64 hopeless = incumbent ? MIN(incumbent->credit, CREDIT_START) : CREDIT_IDLE;
    struct sched_unit *best = NULL;

    for_each_in_list (unit, &cpu->runqueue->queue, struct sched_unit, link) {
        if (best || unit->credit <= hopeless) {
            if (OPTIONS.shortcuts)
                break;
            continue;
        }
        if (may_take(cpu, unit, !incumbent) && (!incumbent || beats(unit, incumbent, cpu->id)) &&
            budget_draw(cpu, unit, now))
            best = unit;
    }
    return best;
}

/*
 * When `local`, the best of our own runqueue, has no credit, a unit from another runs in its place
 * if it has some, or owes a whole reset's worth less. Nothing less is worth a cold cache.
 */
static struct sched_unit *or_richer(struct credit2_cpu *cpu, struct sched_unit *local, bool vacant,
                                    i64 now)
{
    if (local->credit > 0)
        return local;

    struct sched_unit *unit = balance_find_richer(cpu, MIN(local->credit + CREDIT_START, 0));
    if (!unit || !may_take(cpu, unit, vacant) || !budget_draw(cpu, unit, now))
        return local;
    runqueue_move(unit, cpu->runqueue, now);
    return unit;
}

static struct sched_unit *choose(struct credit2_cpu *cpu, struct sched_unit *incumbent, bool yield,
                                 i64 now)
{
    struct sched_unit *unit = cpu->claimed ? cpu->expected : NULL;

    if (unit && cpuset_has(&unit->hard, cpu->id) && budget_draw(cpu, unit, now))
        return unit;
    if (incumbent && !yield && grace(incumbent, now) && !cpu->hurried)
        return incumbent;
    if ((unit = challenger(cpu, yield ? NULL : incumbent, now)))
        return or_richer(cpu, unit, !incumbent || yield, now);
    if (incumbent)
        return or_richer(cpu, incumbent, yield, now);
    if (!OPTIONS.idle_pull)
        return NULL;
    while ((unit = balance_pull(cpu, now)) && !budget_draw(cpu, unit, now))
        continue;
    return unit;
}

/* Charges the unit that has been running, and gives it back if it can go on here. */
static struct sched_unit *review(struct credit2_cpu *cpu, struct sched_unit *unit, i64 now)
{
    struct credit2_unit *own = c2(unit);

    credit_burn(unit, now);
    c2_domain(unit->domain)->runnable -= !unit->runnable;
    runqueue_change_load(unit, unit->runnable ? 0 : -1, now);
    if (own->destination)
        runqueue_move(unit, own->destination, now);

    bool stays =
        unit->runnable && own->runqueue == cpu->runqueue && cpuset_has(&unit->hard, cpu->id);
    return stays && budget_draw(cpu, unit, now) ? unit : NULL;
}

/* Sends a unit that could go on here to a CPU that it likes better, if there is one. */
static bool evict(struct credit2_cpu *cpu, struct sched_unit *unit, i64 now)
{
    if (cpuset_has(&unit->soft, cpu->id))
        return false;

    /* This CPU would then be free for the unit that ours displaces, unless others wait for it. */
    cpuset_t refuges = free_cpus();
    if (list_empty(&cpu->runqueue->queue))
        cpuset_add(&refuges, cpu->id);

    struct credit2_cpu *home = tickle_find_home(unit, refuges);
    if (!home)
        return false;
    runqueue_insert(unit);
    tickle_promise(home, unit, true, now);
    return true;
}

/* Finds new places for the unit that has stopped, and for one that the CPU has passed over. */
static void see_off(struct sched_unit *stopped, struct sched_unit *passed_over, i64 now)
{
    if (passed_over)
        tickle_idle(passed_over, now);
    if (!stopped)
        return;

    bool homeless = stopped->runnable && list_empty(&stopped->link);

    /* One on its way home keeps its budget, or parked siblings would take turns to be evicted. */
    if (!c2(stopped)->promised)
        budget_return(stopped, now);
    if (homeless) {
        runqueue_insert(stopped);
        tickle(stopped, now);
    }
}

static void hand_over(struct credit2_cpu *cpu, struct sched_unit *current, struct sched_unit *next,
                      i64 now)
{
    if (next && next != current) {
        runqueue_remove(next);
        c2(next)->charged = now;
        c2(next)->turn = turn_for(next);
        c2(next)->safe_until = now + MIN(c2(next)->turn, OPTIONS.ratelimit_us * MICROSECOND);
        c2(next)->woken = c2(next)->yielded = false;
    }
    sched_commit(cpu->id, next, now);
    cpuset_put(&credit2.idle, cpu->id, !next);
    cpuset_put(&credit2.displaced, cpu->id, next && !cpuset_has(&next->soft, cpu->id));

    struct sched_unit *passed_over = cpu->expected;
    if (passed_over)
        c2(passed_over)->promised = NULL;
    cpu->expected = NULL;
    cpu->claimed = cpu->hurried = false;

    /* An idle CPU is open to offers at once; a busy one not from the unit that it has just left. */
    if (!next)
        tickle_mark(cpu, false);
    see_off(current == next ? NULL : current, passed_over, now);
    if (next)
        tickle_mark(cpu, false);
    else if (OPTIONS.balance_soft)
        tickle_recall(cpu->id);
}

static struct sched_choice pick(unsigned id, struct sched_unit *current, bool yield, i64 now)
{
    struct credit2_cpu *cpu = &credit2.cpus[id];

    budget_renew(cpu, now);
    tickle_mark(cpu, true);

    struct sched_unit *next = choose(cpu, current ? review(cpu, current, now) : NULL, yield, now);
    if (next && next == current && evict(cpu, next, now))
        next = choose(cpu, NULL, false, now);
    if (current)
        c2(current)->yielded = yield && next != current;
    hand_over(cpu, current, next, now);

    if (next && next->credit <= 0 && credit_is_spent(cpu->runqueue) &&
        !balance_find_richer(cpu, 0)) {
        credit_reset(next, now);
        balance(cpu->runqueue, now);
    }

    if (next)
        pace(now);

    i64 until = next ? now + slice(next, now) : NEVER, renewal = budget_next_renewal(cpu);
    return (struct sched_choice){next, MIN(until, renewal)};
}

static void wake(struct sched_unit *unit, i64 now)
{
    c2(unit)->woken = true;
    c2_domain(unit->domain)->runnable++;
    credit_admit(unit, now);
    runqueue_change_load(unit, 1, now);
    runqueue_insert(unit);
    tickle(unit, now);
}

static void add(struct sched_unit *unit, i64 now)
{
    struct credit2_unit *own = c2(unit);

    unit->credit = CREDIT_START;
    own->weight = full_weight(unit);
    credit2.caps_seen |= unit->domain->cap > 0;
    load_average(&own->load, now);
    own->load.average = 1L << (OPTIONS.load_precision_shift - 1); /* a guess: half busy */
    runqueue_place(unit, now);
}

static void adjust(struct sched_unit *unit, i64 now)
{
    struct credit2_unit *own = c2(unit);
    bool queued = is_queued(unit);

    own->destination = NULL;
    if (queued)
        runqueue_remove(unit);
    if (!cpuset_meets(own->runqueue->cpus, unit->soft))
        runqueue_place(unit, now);
    if (unit->runnable)
        credit_admit(unit, now);
    credit_set_weight(unit, full_weight(unit), now);
    credit2.caps_seen |= unit->domain->cap > 0;
    if (unit->running)
        tickle_poke(&credit2.cpus[unit->cpu]);
    if (queued) {
        runqueue_insert(unit);
        tickle(unit, now);
    }
    budget_adjust(unit->domain, now);
}

const struct scheduler credit2_scheduler = {
    .wake = wake,
    .pick = pick,
    .init = runqueues_init,
    .add = add,
    .adjust = adjust,
    .has_caps = true,
    .has_soft_affinity = true,
    .has_credit = true,
};

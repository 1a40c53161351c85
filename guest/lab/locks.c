/*
 * Every vCPU runs a load that takes locks, for ms=N (200) with each combination of
 * load=allocator|filer (both), lock=ticket|pv|tas (all) and threshold=N,...
 * (as many turns of the spin as take 100 us), rounds=N (1) times over.
 *
 * These windows follow the hypervisor's clock, so copies of this guest run the
 * same one at the same time. A copy does not report its first and last window,
 * which the others may have missed.
 */
#include "guest/lib/guest.h"
#include "guest/lib/rivals.h"

#define WORDS      256 /* in a block */
#define BLOCKS     64
#define SEARCHES   16
#define SPIN_TIME  (100 * MICROSECOND)
#define WRITE_RATE 4 /* one file operation in so many */

enum kind { PLAIN, PARAVIRTUAL, TEST_AND_SET };
static const char *const kind_names[] = {"ticket", "pv", "tas"};

/* Only the owner counts, without atomics: the total is right only if the lock works. */
struct guard {
    struct ticket_lock lock;
    u64 uses;
} ALIGNED(64);

struct worker {
    u64 random, operations, uses, longest_wait, waits, kicks, yields, pause_exits;
    u64 block[WORDS];
} ALIGNED(64);

typedef void operation(struct worker *worker);

static struct worker workers[ABI_VCPUS];
static struct guard central, files[BLOCKS]; /* the allocator or the journal; one for each block */
static u64 blocks[BLOCKS][WORDS], journal[WORDS];

static struct {
    enum kind kind;
    operation *operation;
    i64 start, end;
} window;

static void take(struct worker *worker, struct guard *guard)
{
    i64 before = now();

    if (window.kind == PLAIN)
        plain_lock(&guard->lock);
    else if (window.kind == TEST_AND_SET)
        tas_lock(&guard->lock);
    else
        ticket_lock(&guard->lock);

    u64 wait = now() - before;
    worker->longest_wait = MAX(worker->longest_wait, wait);
    worker->uses++;
    guard->uses++;
}

static void release(struct guard *guard)
{
    if (window.kind == PLAIN)
        plain_unlock(&guard->lock);
    else if (window.kind == TEST_AND_SET)
        tas_unlock(&guard->lock);
    else
        ticket_unlock(&guard->lock);
}

static unsigned choose(struct worker *worker, unsigned choices)
{
    worker->random = worker->random * 6364136223846793005 + 1442695040888963407;
    return (worker->random >> 33) % choices;
}

static void copy(u64 *to, const u64 *from, unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        WRITE_ONCE(to[i], from[i]);
}

static unsigned search(const u64 *sorted, u64 key)
{
    unsigned low = 0;

    for (unsigned step = WORDS / 2; step; step /= 2)
        low += sorted[low + step] <= key ? step : 0;
    return low;
}

/* Allocate, copy, search, free: one lock for everybody, held briefly, and most work outside it. */
static void allocator(struct worker *worker)
{
    take(worker, &central);
    copy(journal, worker->block, WORDS / 16);
    release(&central);

    copy(worker->block, blocks[choose(worker, BLOCKS)], WORDS);
    for (unsigned i = 0; i < SEARCHES; i++) {
        unsigned key = choose(worker, WORDS);
        ASSERT(search(worker->block, key) == key);
    }

    take(worker, &central);
    copy(journal, worker->block, WORDS / 16);
    release(&central);
}

/* Read or write a file: many locks, held for the copy, and a write nests the journal's in one. */
static void filer(struct worker *worker)
{
    unsigned file = choose(worker, BLOCKS);

    copy(worker->block, blocks[0], WORDS); /* the client's side */
    take(worker, &files[file]);
    if (file && !choose(worker, WRITE_RATE)) {
        copy(blocks[file], worker->block, WORDS);
        take(worker, &central);
        copy(journal, worker->block, WORDS / 4);
        release(&central);
    } else {
        copy(worker->block, blocks[file], WORDS);
    }
    release(&files[file]);
}

static operation *const loads[] = {allocator, filer};
static const char *const load_names[] = {"allocator", "filer"};

static struct counters counters_if_any(void)
{
    return on_xen() ? (struct counters){0} : read_counters();
}

static void work(void *unused)
{
    struct worker *worker = &workers[this_vcpu()->id];

    (void)unused;
    *worker = (struct worker){.random = this_vcpu()->id};
    sleep_until(window.start);

    struct counters before = counters_if_any();
    for (; now() < window.end; worker->operations++)
        window.operation(worker);

    struct counters after = counters_if_any();
    worker->waits = after.polls - before.polls;
    worker->kicks = after.kicks - before.kicks;
    worker->yields = after.directed_yields - before.directed_yields;
    worker->pause_exits = after.pause_exits - before.pause_exits;
}

/* Returns the uses that the locks have counted, and leaves them as new. */
static u64 reset_guards(void)
{
    u64 uses = central.uses;

    for (unsigned i = 0; i < BLOCKS; i++)
        uses += files[i].uses;
    memset(files, 0, sizeof(files));
    memset(&central, 0, sizeof(central));
    return uses;
}

static void finish_window(const char *load, bool report)
{
    static struct worker all;
    u64 least = UINT64_MAX, most = 0;

    memset(&all, 0, sizeof(all));
    for (const struct worker *worker = workers; worker < workers + vcpu_count; worker++) {
        least = MIN(least, worker->operations);
        most = MAX(most, worker->operations);
        all.operations += worker->operations;
        all.uses += worker->uses;
        all.longest_wait = MAX(all.longest_wait, worker->longest_wait);
        all.waits += worker->waits;
        all.kicks += worker->kicks;
        all.yields += worker->yields;
        all.pause_exits += worker->pause_exits;
    }
    CHECK_EQ(reset_guards(), all.uses);
    if (report)
        print("load=%s lock=%s threshold=%u start=%ld time=%ld operations=%lu least=%lu most=%lu "
              "longest_wait=%lu waits=%lu kicks=%lu yields=%lu pause_exits=%lu\n",
              load, kind_names[window.kind], ticket_threshold, window.start,
              window.end - window.start, all.operations, least, most, all.longest_wait, all.waits,
              all.kicks, all.yields, all.pause_exits);
}

/* The fastest of many tries, since any one may lose the CPU. */
static i64 time_of_turns(u64 turns)
{
    i64 fastest = NEVER;

    for (unsigned attempt = 0; attempt < 128; attempt++) {
        i64 start = now();
        for (u64 i = 0; i < turns; i++)
            ticket_backend->relax();

        i64 taken = now() - start;
        fastest = MIN(fastest, taken);
    }
    return fastest;
}

/*
 * One PAUSE takes 4 ns on some processors, 500 ns under emulation, and longer still if it
 * exits. The sample is too short to count as a pause loop, which would yield in every try.
 */
static u64 turns_in(i64 time)
{
    const u64 sample = 16;
    i64 taken = time_of_turns(sample) - time_of_turns(0);
    u64 turns = time * sample / MAX(taken, 1);

    return MIN(MAX(turns, 1), TICKET_THRESHOLD);
}

/* The next value of a list, as a digit of `number`. */
static u64 digit(u64 *number, const struct number_list *list)
{
    u64 value = list->values[*number % list->count];

    *number /= list->count;
    return value;
}

int guest_main(void)
{
    struct number_list load = parameter_choices("load", load_names, COUNT_OF(load_names));
    struct number_list kind = parameter_choices("lock", kind_names, COUNT_OF(kind_names));
    u64 usual = parameter_text("threshold", NULL) ? 0 : turns_in(SPIN_TIME);
    struct number_list threshold = parameter_list("threshold", usual, 0, UINT32_MAX);
    i64 length = parameter_list("ms", 200, 1, UINT32_MAX).values[0] * MILLISECOND;
    i64 period = length + length / 4; /* time for the last waiters, and for the report */
    u64 rounds = parameter_list("rounds", 1, 1, UINT32_MAX).values[0];
    u64 windows = rounds * load.count * kind.count * threshold.count, first = now() / period + 1;

    for (unsigned i = 0; i < BLOCKS * WORDS; i++)
        blocks[i / WORDS][i % WORDS] = i % WORDS;
    for (u64 index = first; index <= first + windows + 1; index++) {
        u64 number = index, which = digit(&number, &load);

        window.operation = loads[which];
        window.kind = digit(&number, &kind);
        window.start = index * period;
        window.end = window.start + length;
        ticket_threshold = digit(&number, &threshold);
        vcpus_run(work, NULL);
        finish_window(load_names[which], index > first && index <= first + windows);
    }
    return 0;
}

/* A vCPU that spins in ring 0 gives its CPU to a sibling that has lost one. */
#include "guest/test-pvh/test.h"

#define ROUNDS 8
#define PAUSES 20000 /* far longer than any window */

static u64 turn;

/* Never pauses or sleeps, so that while vCPU 0 runs on its CPU, it is preempted. */
static void answer(void *unused)
{
    (void)unused;
    for (u64 round = 0; round < ROUNDS; round++) {
        while (READ_ONCE(turn) != 2 * round + 1)
            continue;
        WRITE_ONCE(turn, 2 * round + 2);
    }
}

static void ask(void)
{
    for (u64 round = 0; round < ROUNDS; round++) {
        WRITE_ONCE(turn, 2 * round + 1);
        while (READ_ONCE(turn) != 2 * round + 2)
            cpu_pause();
    }
}

void test_pause_loops(void)
{
    bool exits = parameter_number("ple", 1), shared = !parameter_number("parallel", 0);

    vcpu_start(1, answer, NULL);

    struct counters before = read_counters();
    ask();
    for (unsigned i = 0; i < PAUSES; i++)
        cpu_pause();

    struct counters after = read_counters();
    vcpu_join(1);
    CHECK_EQ(after.pause_exits > before.pause_exits, exits);
    if (shared)
        CHECK_EQ(after.directed_yields > before.directed_yields, exits);
    print("pause_exits=%lu yields=%lu\n", after.pause_exits - before.pause_exits,
          after.directed_yields - before.directed_yields);
}

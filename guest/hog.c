/*
 * Keeps every vCPU busy from from_ms=N (0) to until_ms=N (for ever) after its start.
 * Each reports every report_ms=N (1000), and at least once.
 */
#include "guest/lib/burn.h"
#include "guest/lib/guest.h"

#define BATCH 250000 /* instructions between looks at the clock */

static i64 from, until, period;

/* In a PV guest a bare CPUID does not trap, so it names the physical CPU. PVH cannot tell. */
static u64 cpu_bit(void)
{
    return is_pvh() ? 0 : BIT((cpuid(1, 0).ebx >> 24) % 64);
}

static void report(u64 work, u64 cpus)
{
    unsigned id = this_vcpu()->id;
    u64 steal = runstate_of(id).time[RUN_RUNNABLE];

    print("vcpu=%u time=%ld work=%lu steal=%lu cpus=%lu\n", id, now(), work, steal, cpus);
}

static void spin(void *unused)
{
    u64 work = 0;

    (void)unused;
    sleep_until(from);
    do {
        i64 next_report = MIN(now() + period, until);
        u64 cpus = 0;

        do {
            burn(BATCH);
            work += BATCH;
            cpus |= cpu_bit();
        } while (now() < next_report);
        report(work, cpus);
    } while (now() < until);
}

static i64 milliseconds(const char *key, u64 fallback)
{
    u64 value = parameter_number(key, fallback);

    return (i64)MIN(value, UINT32_MAX) * MILLISECOND;
}

int guest_main(void)
{
    i64 start = now(), length = milliseconds("until_ms", 0);

    from = start + milliseconds("from_ms", 0);
    until = length ? start + length : NEVER;
    period = milliseconds("report_ms", 1000);
    vcpus_run(spin, NULL);
    return 0;
}

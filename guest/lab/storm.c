/*
 * From from_ms=N (1000) on the machine's clock, every vCPU spins for stage_ms=N (100). Then they
 * flood the console for as long, then wake each other, then set timers, and then yield.
 */
#include "guest/lib/stage.h"

static i64 end;
static char text[32000];

static void spin(void)
{
    burn(10000);
}

static void flood(void)
{
    MUST(hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, sizeof(text), text));
}

static void wake_others(void)
{
    for (unsigned id = 0; id < vcpu_count; id++)
        if (id != this_vcpu()->id)
            MUST(event_send(vcpus[id].doorbell));
    event_wait(this_vcpu()->doorbell, end);
}

static void nap(void)
{
    sleep_for(2 * MICROSECOND);
}

static struct storm {
    const char *name;
    void (*step)(void);
} storms[] = {
    {"spinning", spin}, {"console", flood}, {"events", wake_others},
    {"timers", nap},    {"yields", yield},
};

static void rage(void *storm)
{
    while (now() < end)
        ((struct storm *)storm)->step();
}

int guest_main(void)
{
    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = i % 100 == 99 ? '\n' : '.';
    sleep_until(stages_start());
    for (struct storm *storm = storms; storm < storms + COUNT_OF(storms); storm++) {
        stage_begin(storm->name);
        end = now() + parameter_time("stage_ms", 100, MILLISECOND);
        vcpus_run(rage, storm);
        stage_end();
    }

    /* The ticker's last window outlasts the storm, so spin on, as between storms. */
    end = now() + 50 * MILLISECOND;
    rage(&storms[0]);
    print("finished\n");
    return 0;
}

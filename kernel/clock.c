#include "kernel/clock.h"

struct vcpu_time clock_scale;
u64 clock_tsc_hz;
u64 clock_epoch;

void clock_init(u64 tsc_hz, u64 utc_seconds)
{
    clock_tsc_hz = tsc_hz;
    clock_epoch = utc_seconds;

    /* Shifted to between 1 and 2 GHz, a tick is a fraction of a nanosecond that fills 32 bits. */
    for (; tsc_hz > 2 * SECOND; tsc_hz /= 2)
        clock_scale.shift--;
    for (; tsc_hz <= SECOND; tsc_hz *= 2)
        clock_scale.shift++;
    clock_scale.multiplier = ((u64)SECOND << 32) / tsc_hz;
    clock_scale.version = FIRST_TIME_VERSION;
    clock_scale.flags = TIME_STABLE;
    clock_scale.tsc_timestamp = read_tsc();
}

void clock_delay(i64 time)
{
    for (i64 end = clock_now() + time; clock_now() < end;)
        cpu_pause();
}

#include "guest/lib/guest.h"

static u64 ticks_to_time(const struct vcpu_time *time, u64 ticks)
{
    ticks = time->shift < 0 ? ticks >> -time->shift : ticks << time->shift;
    return (unsigned __int128)ticks * time->multiplier >> 32;
}

/* True if no update overlapped the reads since `version` was `before`. */
static bool unchanged(const u32 *version, u32 before)
{
    barrier();
    return before % 2 == 0 && before == READ_ONCE(*version);
}

i64 clock_read(const struct vcpu_time *time)
{
    for (;;) {
        u32 version = __atomic_load_n(&time->version, __ATOMIC_ACQUIRE);
        u64 result = time->system_time + ticks_to_time(time, read_tsc() - time->tsc_timestamp);
        if (unchanged(&time->version, version))
            return (i64)result;
    }
}

i64 now(void)
{
    return clock_read(&this_vcpu()->info->time);
}

i64 wall_clock(void)
{
    for (;;) {
        u32 version = __atomic_load_n(&shared_info->wall_version, __ATOMIC_ACQUIRE);
        i64 seconds = (i64)shared_info->wall_seconds_high << 32 | shared_info->wall_seconds;
        i64 origin = seconds * SECOND + shared_info->wall_nanoseconds;
        if (unchanged(&shared_info->wall_version, version))
            return origin + now();
    }
}

void sleep_until(i64 deadline)
{
    while (now() < deadline)
        event_wait(this_vcpu()->doorbell, deadline);
}

void sleep_for(i64 duration)
{
    sleep_until(now() + duration);
}

void spin_for(i64 duration)
{
    for (i64 deadline = now() + duration; now() < deadline;)
        continue;
}

static void timer_fired(u32 port)
{
    event_handler *handler = this_vcpu()->timer_handler;

    if (handler)
        handler(port);
}

void timer_start(i64 deadline, event_handler *handler)
{
    struct vcpu *vcpu = this_vcpu();
    struct singleshot_request request = {.deadline = deadline};

    if (!vcpu->timer_port) {
        i64 port = event_bind_virq(VIRQ_TIMER, vcpu->id, timer_fired);
        MUST(port);
        vcpu->timer_port = port;
    }
    vcpu->timer_handler = handler;
    MUST(hypercall(HC_VCPU_OP, VCPU_SET_SINGLESHOT, vcpu->id, &request));
}

void timer_stop(void)
{
    MUST(hypercall(HC_VCPU_OP, VCPU_STOP_SINGLESHOT, this_vcpu()->id));
}

struct runstate_info runstate_of(unsigned vcpu)
{
    struct runstate_info info = {0};

    MUST(hypercall(HC_VCPU_OP, VCPU_GET_RUNSTATE, vcpu, &info));
    return info;
}

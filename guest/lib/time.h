/* Time, in nanoseconds since the hypervisor started, and one timer for each vCPU. */
#pragma once

#include "guest/lib/event.h"

i64 now(void);
/* The same by a given clock, such as KVM's. */
i64 clock_read(const struct vcpu_time *time);
/* Nanoseconds since 1970, UTC. */
i64 wall_clock(void);

/* These leave the timer alone, and handle events meanwhile if they are enabled. */
void sleep_until(i64 deadline);
void sleep_for(i64 duration);
void spin_for(i64 duration);

/* Calls the handler once, as an event on this vCPU. Replaces an earlier timer. */
void timer_start(i64 deadline, event_handler *handler);
void timer_stop(void);

struct runstate_info runstate_of(unsigned vcpu);

/* Event channels: a guest's interrupts. */
#pragma once

#include "guest/lib/kind.h"

/* Runs on the port's vCPU, with events disabled. */
typedef void event_handler(u32 port);

/* These return the new port, unmasked, or an error. The handler may be NULL. */
i64 event_bind_virq(u32 virq, unsigned vcpu, event_handler *handler);
i64 event_bind_ipi(unsigned vcpu, event_handler *handler);
i64 event_close(u32 port);
i64 event_send(u32 port);

void event_mask(u32 port);
i64 event_unmask(u32 port);
bool event_masked(u32 port);
bool event_pending(u32 port);
/* Returns whether the port was pending. */
bool event_clear(u32 port);

/* Sleeps until the port is pending or the deadline, which may be NEVER. May return early. */
i64 event_poll(u32 port, i64 deadline);
/* The same, then clears the port: call it in a loop that tests what the event announces. */
void event_wait(u32 port, i64 deadline);

/* These apply to the calling vCPU. In a PVH guest they are its interrupt flag. */
static inline bool events_enabled(void)
{
    return cpu_kind.events_enabled();
}

/* Returns what events_restore() takes. */
static inline bool events_disable(void)
{
    return cpu_kind.events_disable();
}

static inline void events_enable(void)
{
    cpu_kind.events_enable();
}

static inline void events_restore(bool enabled)
{
    if (enabled)
        events_enable();
}

/* Enables events and sleeps until one arrives, with no gap between the two. */
static inline void events_block(void)
{
    cpu_kind.events_block();
}

void events_dispatch(void);

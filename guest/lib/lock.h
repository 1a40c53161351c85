/*
 * Ticket locks for guests: lock/ticket.h over Xen's or KVM's wait and kick (docs/inside/locks.md).
 */
#pragma once

#include "guest/lib/event.h"
#include "lock/ticket.h"

/* A lock that keeps events out, so that their handlers may take it too. */
struct lock {
    struct ticket_lock ticket;
    bool events_were_enabled;
};

static inline void lock_take(struct lock *lock)
{
    bool enabled = events_disable();

    ticket_lock(&lock->ticket);
    lock->events_were_enabled = enabled;
}

static inline void lock_release(struct lock *lock)
{
    bool enabled = lock->events_were_enabled;

    ticket_unlock(&lock->ticket);
    events_restore(enabled);
}

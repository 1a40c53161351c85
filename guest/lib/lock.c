/* Xen's back end: each vCPU has a port that stays masked. A wait polls it, and a kick sends. */
#include "guest/lib/guest.h"

static unsigned self(void)
{
    const struct vcpu *vcpu = this_vcpu();

    return vcpu->kick_port ? vcpu->id : TICKET_NOBODY;
}

static void clear(void)
{
    event_clear(this_vcpu()->kick_port);
}

/* An event ends a poll even while events are disabled, so no handler need run inside one. */
static void wait(bool enabled)
{
    (void)enabled;
    MUST(event_poll(this_vcpu()->kick_port, NEVER));
}

static void kick(unsigned vcpu)
{
    MUST(event_send(vcpus[vcpu].kick_port));
}

static const struct ticket_backend xen_backend = {
    .relax = cpu_pause,
    .self = self,
    .disable = events_disable,
    .restore = events_restore,
    .clear = clear,
    .wait = wait,
    .kick = kick,
};

const struct ticket_backend *ticket_backend = &xen_backend;

/* KVM's back end: a wait is a halt, and a kick ends it even with interrupts off. */
#include "guest/lib/guest.h"

static unsigned self(void)
{
    return this_vcpu()->id;
}

/* Only a halt can use up a kick. An old one ends the next wait early, which the lock allows. */
static void clear(void)
{
}

/* No handler can run between STI and HLT, so none can use the kick and leave this halt asleep. */
static void wait(bool enabled)
{
    if (enabled)
        __asm__ volatile("sti; hlt; cli" : : : "memory");
    else
        __asm__ volatile("hlt" : : : "memory");
}

static void kick(unsigned vcpu)
{
    MUST(kvm_kick(vcpu));
}

const struct ticket_backend kvm_backend = {
    .relax = cpu_pause,
    .self = self,
    .disable = events_disable,
    .restore = events_restore,
    .clear = clear,
    .wait = wait,
    .kick = kick,
};

/*
 * Flushing every vCPU's TLB. The request is an event, which also ends a poll. Its sender
 * waits for each vCPU that is up, so those must enable events sooner or later.
 */
#include "guest/lib/guest.h"

static u32 ports[ABI_VCPUS];
static u64 requests, served[ABI_VCPUS];

static void serve(u32 port)
{
    u64 request = __atomic_load_n(&requests, __ATOMIC_SEQ_CST);

    (void)port;
    write_cr3(read_cr3());
    __atomic_store_n(&served[this_vcpu()->id], request, __ATOMIC_RELEASE);
}

void flush_join(void)
{
    unsigned id = this_vcpu()->id;

    if (!ports[id]) {
        i64 port = event_bind_ipi(id, serve);
        MUST(port);
        __atomic_store_n(&ports[id], port, __ATOMIC_SEQ_CST);
    }
    serve(0);
}

static bool owes(unsigned id, u64 request)
{
    return READ_ONCE(ports[id]) && __atomic_load_n(&served[id], __ATOMIC_ACQUIRE) < request;
}

/* It keeps serving while it waits, since another vCPU may be waiting for this one. */
void flush_everywhere(void)
{
    bool enabled = events_disable();
    u64 request = __atomic_add_fetch(&requests, 1, __ATOMIC_SEQ_CST);

    serve(0);
    for (unsigned id = 0; id < vcpu_count; id++)
        if (owes(id, request))
            MUST(event_send(ports[id]));
    for (unsigned id = 0; id < vcpu_count; id++) {
        while (owes(id, request) && hypercall(HC_VCPU_OP, VCPU_IS_UP, id) > 0) {
            serve(0);
            yield();
        }
    }
    events_restore(enabled);
}

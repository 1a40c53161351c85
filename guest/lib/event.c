#include "guest/lib/guest.h"

static struct {
    event_handler *handler;
    unsigned vcpu;
} bindings[EVENT_PORTS];

static i64 bound(u32 port, unsigned vcpu, event_handler *handler)
{
    ASSERT(port < EVENT_PORTS);
    bindings[port].handler = handler;
    bindings[port].vcpu = vcpu;
    MUST(event_unmask(port));
    return port;
}

i64 event_bind_virq(u32 virq, unsigned vcpu, event_handler *handler)
{
    struct bind_virq_request request = {.virq = virq, .vcpu = vcpu};
    i64 result = hypercall(HC_EVENT_CHANNEL_OP, EVENT_BIND_VIRQ, &request);

    return result < 0 ? result : bound(request.port, vcpu, handler);
}

i64 event_bind_ipi(unsigned vcpu, event_handler *handler)
{
    struct bind_ipi_request request = {.vcpu = vcpu};
    i64 result = hypercall(HC_EVENT_CHANNEL_OP, EVENT_BIND_IPI, &request);

    return result < 0 ? result : bound(request.port, vcpu, handler);
}

i64 event_close(u32 port)
{
    return hypercall(HC_EVENT_CHANNEL_OP, EVENT_CLOSE, &port);
}

i64 event_send(u32 port)
{
    return hypercall(HC_EVENT_CHANNEL_OP, EVENT_SEND, &port);
}

void event_mask(u32 port)
{
    __atomic_fetch_or(&shared_info->mask[port / 64], BIT(port % 64), __ATOMIC_SEQ_CST);
}

i64 event_unmask(u32 port)
{
    return hypercall(HC_EVENT_CHANNEL_OP, EVENT_UNMASK, &port);
}

bool event_masked(u32 port)
{
    return READ_ONCE(shared_info->mask[port / 64]) & BIT(port % 64);
}

bool event_pending(u32 port)
{
    return READ_ONCE(shared_info->pending[port / 64]) & BIT(port % 64);
}

bool event_clear(u32 port)
{
    u64 bit = BIT(port % 64);

    return __atomic_fetch_and(&shared_info->pending[port / 64], ~bit, __ATOMIC_SEQ_CST) & bit;
}

i64 event_poll(u32 port, i64 deadline)
{
    struct poll_request request = {(u64)&port, 1, deadline == NEVER ? 0 : MAX(deadline, 1)};

    return hypercall(HC_SCHED_OP, SCHED_POLL, &request);
}

void event_wait(u32 port, i64 deadline)
{
    MUST(event_poll(port, deadline));
    event_clear(port);
}

static void dispatch_word(unsigned word, unsigned vcpu)
{
    u64 ready = READ_ONCE(shared_info->pending[word]) & ~READ_ONCE(shared_info->mask[word]);

    for_each_bit (bit, ready) {
        u32 port = word * 64 + bit;
        if (bindings[port].vcpu == vcpu && event_clear(port) && bindings[port].handler)
            bindings[port].handler(port);
    }
}

void events_dispatch(void)
{
    struct vcpu *vcpu = this_vcpu();

    WRITE_ONCE(vcpu->info->upcall_pending, 0);
    for_each_bit (word, __atomic_exchange_n(&vcpu->info->pending_words, 0, __ATOMIC_SEQ_CST))
        dispatch_word(word, vcpu->id);
}

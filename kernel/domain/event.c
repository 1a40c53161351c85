/*
 * Event channels: a guest's interrupts. A domain's ports lead to its own vCPUs, but for its links,
 * which lead to the I/O domain and back.
 *
 * An event climbs three levels, each set atomically and each a reason to stop
 * if it was set already: the port's pending bit, that word's bit in its vCPU's
 * pending_words, and the vCPU's upcall_pending. The guest clears them downwards.
 */
#include "kernel/domain/event.h"
#include "kernel/domain/console.h"
#include "kernel/domain/copy.h"
#include "kernel/domain/io.h"
#include "kernel/domain/vcpu.h"
#include "kernel/trace.h"
#include "kernel/trap.h"

#define SEARCH_STEP 1024 /* ports between two preemption points */

enum port_kind {
    PORT_FREE,
    PORT_IPI,
    PORT_VIRQ,
    PORT_CONSOLE,
    PORT_DEVICE,
    PORT_LINK,
    PORT_SPARE_LINK
};

/* Changed under the domain's lock. Read without: any mix of old and new is in range. */
struct port {
    u8 kind, vcpu, virq;
};

static bool test_bit(const u64 *words, u32 bit)
{
    return __atomic_load_n(&words[bit / 64], __ATOMIC_SEQ_CST) & BIT(bit % 64);
}

static bool test_and_set(u64 *words, u32 bit)
{
    return __atomic_fetch_or(&words[bit / 64], BIT(bit % 64), __ATOMIC_SEQ_CST) & BIT(bit % 64);
}

static void clear_bit(u64 *words, u32 bit)
{
    __atomic_fetch_and(&words[bit / 64], ~BIT(bit % 64), __ATOMIC_SEQ_CST);
}

void events_init(struct domain *domain)
{
    domain->ports = arena_alloc(&domain->arena, EVENT_PORTS * sizeof(struct port), 8);
    domain->ports[CONSOLE_PORT].kind = PORT_CONSOLE;
    if (domain->io == IO_CLIENT) {
        for (u32 port = LINK_PORT; port < LINK_PORT + LINKS; port++)
            domain->ports[port].kind = port == STORE_PORT ? PORT_LINK : PORT_SPARE_LINK;
        memset(domain->posted, 0, sizeof(domain->posted)); /* for its last life */
    } else if (domain->io == IO_SERVER) {
        domain->ports[IO_DEVICE_PORT].kind = PORT_DEVICE;
        for (u32 port = IO_LINK_PORT; port < EVENT_PORTS; port++)
            domain->ports[port].kind = PORT_LINK;
    }
}

static void notify(struct vcpu *self, u32 port)
{
    struct vcpu *vcpu = &self->domain->vcpus[READ_ONCE(self->domain->ports[port].vcpu)];
    struct vcpu_info *info = __atomic_load_n(&vcpu->info, __ATOMIC_SEQ_CST);

    if (test_and_set(&info->pending_words, port / 64))
        return;
    if (!__atomic_exchange_n(&info->upcall_pending, 1, __ATOMIC_SEQ_CST) && vcpu != self)
        thread_wake(&vcpu->thread);
}

void event_raise(struct vcpu *self, u32 port)
{
    struct domain *domain = self->domain;

    if (!port || test_and_set(domain->shared_info->pending, port))
        return;
    if (!test_bit(domain->shared_info->mask, port))
        notify(self, port);

    for_each_bit (id, __atomic_load_n(&domain->pollers, __ATOMIC_SEQ_CST) & ~BIT(self->id)) {
        u32 wanted = READ_ONCE(domain->vcpus[id].polling);
        if (wanted == port || wanted == POLL_ANY) {
            self->thread.count.kicks++;
            trace(TRACE_KICK, (i64)id);
            thread_wake(&domain->vcpus[id].thread);
        }
    }
}

void event_post(struct domain *domain, u32 port, const struct thread *sender)
{
    test_and_set(domain->posted, port);
    test_and_set(&domain->posted_words, port / 64);

    /* A busy server looks for itself, as it copies or polls. So no flood can interrupt it. */
    if (domain->io == IO_SERVER && !__atomic_load_n(&domain->pollers, __ATOMIC_SEQ_CST))
        return;
    __atomic_fetch_or(&domain->vcpus[0].requests, REQUEST_POSTED, __ATOMIC_SEQ_CST);
    thread_wake_urgently(&domain->vcpus[0].thread, sender);
}

void events_take_posted(struct vcpu *self)
{
    struct domain *domain = self->domain;

    if (!__atomic_load_n(&domain->posted_words, __ATOMIC_SEQ_CST))
        return;
    for_each_bit (word, __atomic_exchange_n(&domain->posted_words, 0, __ATOMIC_SEQ_CST))
        for_each_bit (bit, __atomic_exchange_n(&domain->posted[word], 0, __ATOMIC_SEQ_CST))
            event_raise(self, word * 64 + bit);
}

bool events_pending(const struct domain *domain, const u32 *ports, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (test_bit(domain->shared_info->pending, ports[i]))
            return true;
    return false;
}

/* The lowest, or EVENT_PORTS. */
static u32 free_port(const struct domain *domain)
{
    u32 port = 1;

    while (port < EVENT_PORTS && domain->ports[port].kind != PORT_FREE)
        if (++port % SEARCH_STEP == 0)
            hw_preempt_point();
    return port;
}

/* A port is taken only once the guest has been told its number, at `answer`. */
static long bind(struct vcpu *self, struct port wanted, u64 answer)
{
    struct domain *domain = self->domain;
    u32 port = free_port(domain);

    if (port == EVENT_PORTS)
        return -E_NOSPC;
    if (!COPY_OUT(self, answer, port))
        return -E_FAULT;
    domain->ports[port] = wanted;
    if (wanted.kind == PORT_VIRQ) {
        struct vcpu *vcpu = &domain->vcpus[wanted.vcpu];

        __atomic_store_n(&vcpu->virq_ports[wanted.virq], port, __ATOMIC_SEQ_CST);
        if (READ_ONCE(vcpu->period)) /* it does not run while nobody listens */
            vcpu_request(vcpu, REQUEST_TICK);
    }
    return 0;
}

static long bind_virq(struct vcpu *self, u64 argument)
{
    struct bind_virq_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.virq >= VIRQ_COUNT)
        return -E_INVAL;

    const struct vcpu *vcpu = domain_vcpu(self->domain, request.vcpu);
    if (!vcpu)
        return -E_NOENT;
    if (vcpu->virq_ports[request.virq])
        return -E_EXIST;
    return bind(self, (struct port){PORT_VIRQ, request.vcpu, request.virq},
                argument + offsetof(struct bind_virq_request, port));
}

static long bind_ipi(struct vcpu *self, u64 argument)
{
    struct bind_ipi_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (!domain_vcpu(self->domain, request.vcpu))
        return -E_NOENT;
    return bind(self, (struct port){.kind = PORT_IPI, .vcpu = request.vcpu},
                argument + offsetof(struct bind_ipi_request, port));
}

static long take_link(struct vcpu *self, u64 argument)
{
    struct port *ports = self->domain->ports;
    struct alloc_unbound_request request;

    if (self->domain->io != IO_CLIENT)
        return -E_NOSYS;
    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.remote != DOMID_IO)
        return -E_SRCH;
    for (request.port = LINK_PORT; request.port < LINK_PORT + LINKS; request.port++) {
        if (ports[request.port].kind != PORT_SPARE_LINK)
            continue;
        if (!COPY_OUT(self, argument, request))
            return -E_FAULT;
        ports[request.port].kind = PORT_LINK;
        return 0;
    }
    return -E_NOSPC;
}

/* The console and the links seem to lead to domain 0, as they do on Xen. */
static long give_status(struct vcpu *self, u64 argument)
{
    static const u8 statuses[] = {
        [PORT_FREE] = STATUS_CLOSED,        [PORT_IPI] = STATUS_IPI,
        [PORT_VIRQ] = STATUS_VIRQ,          [PORT_CONSOLE] = STATUS_INTERDOMAIN,
        [PORT_DEVICE] = STATUS_INTERDOMAIN, [PORT_LINK] = STATUS_INTERDOMAIN,
        [PORT_SPARE_LINK] = STATUS_CLOSED,
    };
    struct status_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (!domain_means_itself(self->domain, request.domain))
        return -E_PERM;
    if (request.port >= EVENT_PORTS)
        return -E_INVAL;

    struct port port = self->domain->ports[request.port];
    request.status = statuses[port.kind];
    request.vcpu = port.vcpu;
    request.detail[0] = port.virq;
    request.detail[1] = 0;
    return COPY_OUT(self, argument, request) ? 0 : -E_FAULT;
}

static long close(struct domain *domain, u32 number)
{
    struct port *port = &domain->ports[number];

    if (port->kind == PORT_FREE || port->kind == PORT_SPARE_LINK)
        return -E_INVAL;
    if (port->kind == PORT_VIRQ)
        WRITE_ONCE(domain->vcpus[port->vcpu].virq_ports[port->virq], 0);

    /*
     * Numbers that others raise are never reused, so their events cannot pass for something else.
     */
    if (port->kind == PORT_IPI || port->kind == PORT_VIRQ)
        *port = (struct port){PORT_FREE, 0, 0};
    else if (port->kind == PORT_LINK && number != STORE_PORT)
        port->kind = PORT_SPARE_LINK;
    clear_bit(domain->shared_info->pending, number);
    return 0;
}

/*
 * A send to a masked port is a lock's kick. The kicked vCPU owns the lock from now on, and if the
 * kicker ran on it would only queue up again behind it: a convoy, with a switch for every turn.
 */
static void hasten_kicked(struct vcpu *self, u32 port)
{
    struct domain *domain = self->domain;

    if (test_bit(domain->shared_info->mask, port) && sched_machine.options.prompt_kick)
        thread_yield_to(&domain->vcpus[READ_ONCE(domain->ports[port].vcpu)].thread);
}

static long send(struct vcpu *self, u32 port)
{
    switch (READ_ONCE(self->domain->ports[port].kind)) {
    case PORT_IPI:
        event_raise(self, port);
        hasten_kicked(self, port);
        return 0;
    case PORT_CONSOLE:
        console_drain(self);
        return 0;
    case PORT_LINK:
        io_send(self, port);
        return 0;
    default:
        return -E_INVAL;
    }
}

static long unmask(struct vcpu *self, u32 port)
{
    clear_bit(self->domain->shared_info->mask, port);
    if (test_bit(self->domain->shared_info->pending, port))
        notify(self, port);
    return 0;
}

long event_op(struct vcpu *self, u32 command, u64 argument)
{
    u32 port = 0;

    if (command == EVENT_SEND || command == EVENT_UNMASK || command == EVENT_CLOSE) {
        if (!COPY_IN(self, port, argument))
            return -E_FAULT;
        if (port >= EVENT_PORTS)
            return -E_INVAL;
    }
    if (command == EVENT_SEND)
        return send(self, port);
    if (command == EVENT_UNMASK)
        return unmask(self, port);

    domain_lock(self);
    long result = command == EVENT_CLOSE           ? close(self->domain, port)
                  : command == EVENT_BIND_VIRQ     ? bind_virq(self, argument)
                  : command == EVENT_BIND_IPI      ? bind_ipi(self, argument)
                  : command == EVENT_STATUS        ? give_status(self, argument)
                  : command == EVENT_ALLOC_UNBOUND ? take_link(self, argument)
                                                   : -E_NOSYS;
    domain_unlock(self);
    return result;
}

/* Hypercalls on vCPUs, timers and events. */
#include "guest/test/hostile/hostile.h"

#define BUSY_PORTS 24

static u64 some_deadline(void)
{
    return one_in(4) ? odd_number() : now() + below(300 * MICROSECOND) - 50 * MICROSECOND;
}

/* Not the console's, whose ring holds the tally. */
static u32 some_port(void)
{
    u32 port = one_in(16) ? odd_number() : below(BUSY_PORTS);

    return port == start_info->console_port ? 0 : port;
}

/* All of these are refused; move_info() makes those that are not. */
static struct multicall move_info_badly(u64 id)
{
    struct vcpu_info_request request = {.mfn = is_pvh() || one_in(2) ? foreign_frame()
                                                                     : mfn_of(kernel_root())};

    if (one_in(2))
        request = (struct vcpu_info_request){some_frame(ROLE_DATA), ONE_OF(4, 4040, -8U), 0};
    return CALL(HC_VCPU_OP, VCPU_REGISTER_INFO, id, OFFER(request));
}

void move_info(struct vcpu *vcpu)
{
    static struct vcpu_info places[MOST_VCPUS] ALIGNED(PAGE_SIZE);
    struct vcpu_info_request request = {mfn_of(places), vcpu->id * sizeof(places[0]), 0};

    events_disable();
    if (!hypercall(HC_VCPU_OP, VCPU_REGISTER_INFO, vcpu->id, &request))
        WRITE_ONCE(vcpu->info, &places[vcpu->id]);
}

struct multicall vcpu_call(void)
{
    static struct runstate_info published;
    struct singleshot_request timer = {some_deadline(), below(2)};
    u64 id = one_in(2) ? this_vcpu()->id : some_vcpu();
    u64 bad = is_pvh() ? hypervisor_address() : nowhere(); /* PVH maps low addresses as it starts */
    u64 area = ONE_OF(0, (u64)&published, (u64)&published, bad, playground());
    u64 period = one_in(4) ? odd_number() : below(8 * SHORTEST_PERIOD);

    switch (below(8)) {
    case 0:
        return CALL(HC_VCPU_OP, (u32)id != KEEPER && one_in(16) ? VCPU_DOWN : VCPU_UP, id);
    case 1:
        return CALL(HC_VCPU_OP, VCPU_GET_RUNSTATE, id, area);
    case 2:
        return CALL(HC_VCPU_OP, VCPU_REGISTER_RUNSTATE, id, OFFER(area));
    case 3:
        return CALL(HC_VCPU_OP, VCPU_SET_SINGLESHOT, id, OFFER(timer));
    case 4:
        return move_info_badly(id);
    case 5:
        return CALL(HC_VCPU_OP, VCPU_SET_PERIODIC, id, OFFER(period));
    default:
        return CALL(HC_VCPU_OP,
                    nearly(ONE_OF(VCPU_UP, VCPU_IS_UP, VCPU_STOP_PERIODIC, VCPU_STOP_SINGLESHOT)),
                    id);
    }
}

static struct multicall poll(void)
{
    u32 ports[4] = {some_port(), some_port(), some_port(), some_port()};
    u64 count = below(COUNT_OF(ports) + 1), list = offer_list(ports, sizeof(ports[0]), &count);
    struct poll_request request = {list, count, some_deadline()};

    return CALL(HC_SCHED_OP, SCHED_POLL, OFFER(request));
}

struct multicall schedule(void)
{
    u32 *no_reason = keep(sizeof(*no_reason));

    *no_reason = odd_number() | 8;
    switch (below(8)) {
    case 0:
        return CALL(HC_SCHED_OP, nearly(one_in(4) ? SCHED_BLOCK : SCHED_YIELD));
    case 1:
        return CALL(HC_SCHED_OP, SCHED_SHUTDOWN, one_in(2) ? NON_CANONICAL : (u64)no_reason);
    case 2:
        return CALL(HC_OLD_SCHED_OP, ONE_OF(SCHED_YIELD, SCHED_SHUTDOWN, SCHED_POLL), *no_reason);
    default:
        return poll();
    }
}

struct multicall set_timer(void)
{
    return CALL(HC_SET_TIMER_OP, one_in(8) ? 0 : some_deadline());
}

struct multicall event_call(void)
{
    struct bind_virq_request virq = {below(VIRQ_COUNT + 1), some_vcpu(), 0};
    struct bind_ipi_request ipi = {some_vcpu(), 0};
    u32 port = some_port();
    struct status_request status = {.domain = one_in(8) ? below(8) : DOMID_SELF, .port = port};

    if (one_in(8))
        return CALL(HC_EVENT_CHANNEL_OP, EVENT_STATUS, OFFER(status));
    if (one_in(8))
        event_mask(port % BUSY_PORTS);
    if (one_in(8))
        return one_in(2) ? CALL(HC_EVENT_CHANNEL_OP, EVENT_BIND_VIRQ, OFFER(virq))
                         : CALL(HC_EVENT_CHANNEL_OP, EVENT_BIND_IPI, OFFER(ipi));
    return CALL(HC_EVENT_CHANNEL_OP,
                nearly(ONE_OF(EVENT_SEND, EVENT_SEND, EVENT_SEND, EVENT_UNMASK, EVENT_CLOSE)),
                OFFER(port));
}

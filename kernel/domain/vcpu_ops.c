#include "kernel/domain/vcpu_ops.h"
#include "kernel/clock.h"
#include "kernel/domain/copy.h"
#include "kernel/domain/event.h"
#include "kernel/domain/runstate.h"
#include "kernel/domain/vcpu.h"
#include "kernel/trace.h"
#include "mm/frame.h"

static void block(struct vcpu *self)
{
    WRITE_ONCE(self->info->upcall_mask, 0);
    while (!vcpu_deliver_events(self) && !READ_ONCE(self->info->upcall_pending))
        thread_sleep(RUN_BLOCKED);
}

/*
 * Waits for a port to be pending, masked or not. An event for the vCPU ends the
 * wait too, even with upcalls masked: its handler may be what the guest needs.
 */
static long poll(struct vcpu *self, u64 argument)
{
    struct domain *domain = self->domain;
    struct poll_request request;
    u32 ports[POLL_MAX_PORTS];

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.count > POLL_MAX_PORTS)
        return -E_INVAL;
    if (request.count && !domain->kind->copy_in(ports, request.ports, request.count * sizeof(u32)))
        return -E_FAULT;
    for (unsigned i = 0; i < request.count; i++)
        if (!ports[i] || ports[i] >= EVENT_PORTS)
            return -E_INVAL;

    i64 deadline = request.deadline ? MIN(request.deadline, NEVER) : NEVER;

    struct trace_record *wait = trace_begin(TRACE_POLL, deadline == NEVER);
    self->thread.count.polls++;

    /* Say so first and look second; a sender sets the bit first and looks for us second. */
    WRITE_ONCE(self->polling, request.count == 1 ? ports[0] : POLL_ANY);
    __atomic_fetch_or(&domain->pollers, BIT(self->id), __ATOMIC_SEQ_CST);
    if (domain->io == IO_SERVER)
        events_take_posted(self);
    while (!vcpu_deliver_events(self) && !READ_ONCE(self->info->upcall_pending) &&
           !events_pending(domain, ports, request.count) && clock_now() < deadline) {
        if (deadline != NEVER)
            timer_set(&self->poll_timer, deadline);
        thread_sleep(RUN_BLOCKED);
    }
    __atomic_fetch_and(&domain->pollers, ~BIT(self->id), __ATOMIC_SEQ_CST);
    timer_stop(&self->poll_timer);
    trace_end(wait);
    return 0;
}

static long shut_down(struct vcpu *self, u32 reason)
{
    if (reason == SHUTDOWN_POWEROFF)
        domain_end(self->domain, ENDING_POWEROFF);
    else if (reason == SHUTDOWN_REBOOT)
        domain_end(self->domain, ENDING_REBOOT);
    else if (reason == SHUTDOWN_CRASH)
        vcpu_crash(self, "it reported a failure");
    else
        return -E_INVAL;
    return 0;
}

long vcpu_sched_op(struct vcpu *self, u32 command, u64 argument)
{
    u32 reason;

    switch (command) {
    case SCHED_YIELD:
        thread_yield();
        return 0;
    case SCHED_BLOCK:
        block(self);
        return 0;
    case SCHED_SHUTDOWN:
        return COPY_IN(self, reason, argument) ? shut_down(self, reason) : -E_FAULT;
    case SCHED_POLL:
        return poll(self, argument);
    default:
        return -E_NOSYS;
    }
}

long vcpu_old_sched_op(struct vcpu *self, u32 command, u32 reason)
{
    if (command == SCHED_SHUTDOWN)
        return shut_down(self, reason);
    return command == SCHED_POLL ? -E_NOSYS : vcpu_sched_op(self, command, 0);
}

long vcpu_set_timer(struct vcpu *self, u64 deadline)
{
    if (deadline)
        timer_set(&self->singleshot, MIN(deadline, NEVER));
    else
        timer_stop(&self->singleshot);
    return 0;
}

static long set_singleshot(struct vcpu *self, u64 argument)
{
    struct singleshot_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    return vcpu_set_timer(self, MAX(request.deadline, 1));
}

static long set_periodic(struct vcpu *self, struct vcpu *vcpu, u64 argument)
{
    u64 period;

    if (!COPY_IN(self, period, argument))
        return -E_FAULT;
    if (period < SHORTEST_PERIOD || period > NEVER / 2)
        return -E_INVAL;
    WRITE_ONCE(vcpu->period, period);
    vcpu_request(vcpu, REQUEST_TICK);
    return 0;
}

/* Needs the domain's lock. A vCPU that runs elsewhere would go on using the old place. */
static long move_info(struct vcpu *self, struct vcpu *vcpu, u64 argument)
{
    struct vcpu_info_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.offset > PAGE_SIZE - sizeof(struct vcpu_info) || request.offset % 8)
        return -E_INVAL;
    if (vcpu->info_moved || (vcpu != self && vcpu->launched))
        return -E_INVAL;

    mfn_t mfn = self->domain->kind->frame_of(self->domain, request.mfn);
    int error = frame_get(&self->thread.mmu, mfn, FRAME_DATA);
    if (error)
        return error;

    struct vcpu_info *old = vcpu->info;
    struct vcpu_info *new = (void *)((u8 *)window_of(mfn) + request.offset);
    memmove(new, old, sizeof(*new));
    __atomic_store_n(&vcpu->info, new, __ATOMIC_SEQ_CST);
    vcpu->info_moved = true;
    frame_put(&self->domain->space, window_mfn(old));

    /* An event may have gone to the old place meanwhile, so have the guest look at all. */
    WRITE_ONCE(new->pending_words, ~0UL);
    WRITE_ONCE(new->upcall_pending, 1);
    return 0;
}

/* Needs the domain's lock. */
static long change_vcpu(struct vcpu *self, u32 command, struct vcpu *vcpu, u64 argument)
{
    const struct guest_kind *kind = self->domain->kind;

    if (command == VCPU_INITIALISE)
        return vcpu->initialised ? -E_EXIST : kind->initialise(self, vcpu, argument);
    if (command == VCPU_REGISTER_INFO)
        return move_info(self, vcpu, argument);
    if (command == VCPU_REGISTER_RUNSTATE)
        return runstate_register(self, vcpu, argument);
    if (command == VCPU_UP && vcpu->initialised)
        vcpu_bring_up(vcpu);
    else if (command == VCPU_DOWN)
        vcpu_take_down(vcpu);
    else
        return command == VCPU_UP ? -E_INVAL : -E_NOSYS;
    return 0;
}

long vcpu_op(struct vcpu *self, u32 command, u32 id, u64 argument)
{
    struct vcpu *vcpu = domain_vcpu(self->domain, id);

    if (!vcpu)
        return -E_NOENT;
    switch (command) {
    case VCPU_IS_UP:
        return !(READ_ONCE(vcpu->requests) & REQUEST_DOWN);
    case VCPU_GET_RUNSTATE:
        return runstate_get(self, vcpu, argument);
    case VCPU_SET_PERIODIC:
        return set_periodic(self, vcpu, argument);
    case VCPU_STOP_PERIODIC:
        WRITE_ONCE(vcpu->period, 0);
        return 0;
    case VCPU_SET_SINGLESHOT:
        return vcpu == self ? set_singleshot(self, argument) : -E_INVAL;
    case VCPU_STOP_SINGLESHOT:
        timer_stop(&vcpu->singleshot);
        return 0;
    default:
        domain_lock(self);
        long result = change_vcpu(self, command, vcpu, argument);
        domain_unlock(self);
        return result;
    }
}

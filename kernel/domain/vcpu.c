#include "kernel/domain/vcpu.h"
#include "kernel/clock.h"
#include "kernel/domain/event.h"
#include "kernel/lib/format.h"
#include "kernel/print.h"
#include "mm/frame.h"

void vcpu_request(struct vcpu *vcpu, enum request request)
{
    __atomic_fetch_or(&vcpu->requests, request, __ATOMIC_SEQ_CST);
    thread_wake(&vcpu->thread);
}

void vcpu_reset(struct vcpu *vcpu, struct domain *domain)
{
    unsigned id = vcpu - domain->vcpus;
    struct mmu *mmu = &vcpu->thread.mmu;

    /* The scheduler keeps its part of the thread, on other CPUs too, and the counts go on. */
    memset(&vcpu->domain, 0, sizeof(*vcpu) - offsetof(struct vcpu, domain));
    *mmu = (struct mmu){.space = &domain->space, .index = id, .count = &vcpu->thread.count};
    vcpu->domain = domain;
    vcpu->id = id;
    vcpu->requests = REQUEST_DOWN | (domain->paused ? REQUEST_PAUSE : 0);
    vcpu->info = &domain->shared_info->vcpus[id];
    vcpu->singleshot = (struct timer){.flags = &vcpu->requests, .flag = REQUEST_TIMER};
    vcpu->periodic = (struct timer){.flags = &vcpu->requests, .flag = REQUEST_TICK};
    domain->space.mmus[id] = mmu;
    vcpu->info->upcall_mask = 1;
    vcpu->info->time = clock_scale;
    hw_frames[window_mfn(vcpu->info)].users++;
}

void *vcpu_make_thread(struct vcpu *vcpu, const struct thread_ops *ops, size_t context_size)
{
    u8 *stack = arena_alloc(&vcpu->domain->arena, STACK_SIZE, STACK_SIZE);

    vcpu->context = stack + STACK_SIZE - CONTEXT_ROOM(context_size);
    thread_init(&vcpu->thread, ops, vcpu->context);
    return vcpu->context;
}

void vcpu_crash(struct vcpu *self, const char *text, ...)
{
    char reason[160];

    if (!domain_end(self->domain, ENDING_CRASH))
        return;
    FORMAT_ARGUMENTS(reason, sizeof(reason), text);
    print("%s crashed on vCPU %u, in %s mode: %s", self->domain->name, self->id,
          self->thread.mmu.mode == MODE_USER ? "user" : "kernel", reason);
    trap_print_registers(self->context);
}

void vcpu_bring_up(struct vcpu *vcpu)
{
    __atomic_fetch_and(&vcpu->requests, ~REQUEST_DOWN, __ATOMIC_SEQ_CST);
    if (vcpu->launched) {
        thread_wake(&vcpu->thread);
        return;
    }
    vcpu->launched = true;
    __atomic_fetch_add(&vcpu->domain->live_vcpus, 1, __ATOMIC_SEQ_CST);
    thread_start(&vcpu->thread);
}

void vcpu_take_down(struct vcpu *vcpu)
{
    vcpu_request(vcpu, REQUEST_DOWN);
    for_each_vcpu (other, vcpu->domain)
        if (!(READ_ONCE(other->requests) & REQUEST_DOWN))
            return;
    domain_end(vcpu->domain, ENDING_POWEROFF);
}

/* Only a vCPU itself may set its timer, so a change of period comes here too. */
static NOINLINE void tick(struct vcpu *self)
{
    i64 period = READ_ONCE(self->period), now = clock_now();
    u32 port = READ_ONCE(self->virq_ports[VIRQ_TIMER]);

    if (!period || !port)
        return;
    if (now >= self->last_tick + period) {
        self->last_tick = now;
        event_raise(self, port);
    }
    timer_set(&self->periodic, self->last_tick + period);
}

u32 vcpu_deliver_events(struct vcpu *self)
{
    const u32 events =
        REQUEST_TIMER | REQUEST_CONSOLE | REQUEST_POSTED | REQUEST_DEVICE | REQUEST_TICK;
    u32 requests = __atomic_fetch_and(&self->requests, ~events, __ATOMIC_SEQ_CST);

    if (requests & REQUEST_TIMER)
        event_raise(self, READ_ONCE(self->virq_ports[VIRQ_TIMER]));
    if (requests & REQUEST_TICK)
        tick(self);
    if (requests & REQUEST_CONSOLE)
        event_raise(self, CONSOLE_PORT);
    if (requests & REQUEST_POSTED)
        events_take_posted(self);
    if (requests & REQUEST_DEVICE)
        event_raise(self, IO_DEVICE_PORT);
    return requests & (REQUEST_DOWN | REQUEST_STOP);
}

/* gdb stops here to show a guest that is to be preserved, since its root is still loaded. */
static NOINLINE _Noreturn void vcpu_stop(struct vcpu *self)
{
    if (!__atomic_sub_fetch(&self->domain->live_vcpus, 1, __ATOMIC_SEQ_CST))
        thread_wake(self->domain->keeper);
    thread_exit();
}

void vcpu_handle_requests(struct vcpu *self)
{
    while (vcpu_has_work(self, this_cpu())) {
        u32 requests = vcpu_deliver_events(self);

        if (requests & REQUEST_STOP)
            vcpu_stop(self);
        if ((requests & REQUEST_DOWN) || (READ_ONCE(self->requests) & REQUEST_PAUSE))
            thread_sleep(RUN_OFFLINE);
        else if (READ_ONCE(this_cpu()->reschedule))
            thread_preempt();
    }
}

static bool is_paused(const struct vcpu *self)
{
    return (READ_ONCE(self->requests) & (REQUEST_PAUSE | REQUEST_STOP)) == REQUEST_PAUSE;
}

bool vcpu_preempt_point(struct vcpu *self)
{
    hw_preempt_point();
    if (unlikely(is_paused(self))) {
        bool locked = READ_ONCE(self->domain->lock.holder) == &self->thread;

        if (locked)
            domain_unlock(self);
        while (is_paused(self))
            thread_sleep(RUN_OFFLINE);
        if (locked)
            domain_lock(self);
    }
    return !(READ_ONCE(self->requests) & REQUEST_STOP);
}

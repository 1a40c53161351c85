#include "guest/lib/guest.h"

struct stacks {
    u8 user[8 * KIB];
    u8 kernel[24 * KIB];
};

static struct stacks stacks[ABI_VCPUS] ALIGNED(PAGE_SIZE);

/* For the code that runs before C can. */
const void *const boot_stack_top = &stacks[1];
const u64 stack_spacing = sizeof(stacks[0]);

struct vcpu vcpus[ABI_VCPUS];
unsigned vcpu_count;

struct vcpu *this_vcpu(void)
{
    u64 rsp;

    __asm__("mov %%rsp, %0" : "=r"(rsp));
    return &vcpus[(rsp - (u64)stacks) / sizeof(stacks[0])];
}

u64 vcpu_user_stack_top(void)
{
    return (u64)stacks[this_vcpu()->id].kernel;
}

u64 vcpu_stack_top(unsigned id)
{
    return (u64)&stacks[id + 1];
}

static u32 masked_port(unsigned vcpu)
{
    i64 port = event_bind_ipi(vcpu, NULL);

    MUST(port);
    event_mask(port);
    return port;
}

void vcpus_init(void)
{
    for (unsigned id = 0; id < ABI_VCPUS && hypercall(HC_VCPU_OP, VCPU_IS_UP, id) >= 0; id++) {
        vcpus[id] = (struct vcpu){.id = id, .info = &shared_info->vcpus[id], .started = id == 0};
        vcpu_count++;
    }
    for (unsigned id = 0; id < vcpu_count; id++) {
        vcpus[id].doorbell = masked_port(id);
        vcpus[id].kick_port = masked_port(id);
    }
}

void vcpu_init(void)
{
    cpu_kind.vcpu_init();
    events_enable();
}

void vcpu_main(void)
{
    struct vcpu *vcpu = this_vcpu();

    traps_init();
    vcpu_init();
    for (;;) {
        while (!__atomic_load_n(&vcpu->job, __ATOMIC_ACQUIRE))
            event_wait(vcpu->doorbell, NEVER);

        const struct vcpu *employer = vcpu->employer;
        vcpu->job(vcpu->argument);
        __atomic_store_n(&vcpu->job, NULL, __ATOMIC_RELEASE);
        MUST(event_send(employer->doorbell));
    }
}

void vcpu_start(unsigned id, vcpu_job *job, void *argument)
{
    if (id == 0 || id >= vcpu_count)
        panic("cannot start vCPU %u: this guest has vcpus = %u", id, vcpu_count);

    struct vcpu *vcpu = &vcpus[id];
    ASSERT(!vcpu->job);
    vcpu->argument = argument;
    vcpu->employer = this_vcpu();
    __atomic_store_n(&vcpu->job, job, __ATOMIC_RELEASE);
    if (vcpu->started)
        MUST(event_send(vcpu->doorbell));
    else
        cpu_kind.bring_up(id);
    vcpu->started = true;
}

void vcpu_join(unsigned id)
{
    while (__atomic_load_n(&vcpus[id].job, __ATOMIC_ACQUIRE))
        event_wait(this_vcpu()->doorbell, NEVER);
}

void vcpus_run(vcpu_job *job, void *argument)
{
    for (unsigned id = 1; id < vcpu_count; id++)
        vcpu_start(id, job, argument);
    job(argument);
    for (unsigned id = 1; id < vcpu_count; id++)
        vcpu_join(id);
}

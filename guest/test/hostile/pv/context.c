/* Contexts for vCPUs that have not started. */
#include "guest/test/hostile/pv/attack.h"

static void spoil(struct vcpu_context *context)
{
    u64 *const fields[] = {
        &context->flags,          &context->registers.rip, &context->fs_base,
        &context->gs_base_kernel, &context->gs_base_user,  &context->traps[40].address,
        &context->event_callback, &context->cr[3],         &context->cr[1],
        &context->gdt_entries,    &context->ldt_entries,   &context->syscall_callback,
    };

    *fields[below(COUNT_OF(fields))] = BIT(63);
}

/* Few are accepted, since a vCPU takes only one. */
struct multicall initialise_vcpu(void)
{
    struct vcpu_context *context = keep(sizeof(*context));
    unsigned id = below(vcpu_count);

    worker_context(context, id);
    context->flags |= random64();
    for (unsigned i = 0; i < sizeof(context->fpu); i += sizeof(u64))
        *(u64 *)&context->fpu[i] = random64();
    context->registers.ds = some_selector();
    context->registers.gs = some_selector();
    context->registers.rflags = random64() & ~(FLAG_TF | FLAG_DF | FLAG_AC);
    context->cr[3] = some_root() << PAGE_SHIFT;
    context->cr[1] = one_in(2) ? 0 : some_frame(ROLE_L4) << PAGE_SHIFT;
    context->cr[4] = random64() & ~CR4_TSD;
    context->gdt_frames[0] = some_frame(ROLE_DESCRIPTORS);
    context->gdt_entries = ONE_OF(0, 4, 512);
    context->ldt_base = (u64)pool_page(ROLE_DESCRIPTORS);
    context->ldt_entries = ONE_OF(0, 4, 512);
    for (unsigned i = 0; i < COUNT_OF(context->dr); i++)
        context->dr[i] = debug_value(i);
    if (one_in(2))
        spoil(context);
    return CALL(HC_VCPU_OP, VCPU_INITIALISE, id, one_in(16) ? nowhere() : (u64)context);
}

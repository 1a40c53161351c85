/* A PV vCPU: the hypervisor keeps its trap table, its stack pointer and its event mask. */
#include "guest/lib/guest.h"

extern const u8 trap_entries[TRAP_ENTRIES][16];

static bool enabled(void)
{
    return !READ_ONCE(this_vcpu()->info->upcall_mask);
}

static bool disable(void)
{
    return !__atomic_exchange_n(&this_vcpu()->info->upcall_mask, 1, __ATOMIC_SEQ_CST);
}

static void enable(void)
{
    struct vcpu_info *info = this_vcpu()->info;

    __atomic_store_n(&info->upcall_mask, 0, __ATOMIC_SEQ_CST);
    /* Events are delivered on the way out of any hypercall. */
    if (READ_ONCE(info->upcall_pending))
        hypercall(HC_XEN_VERSION, VERSION_NUMBER);
}

static void block(void)
{
    MUST(hypercall(HC_SCHED_OP, SCHED_BLOCK));
}

u64 trap_entry(unsigned vector)
{
    return (u64)trap_entries[vector];
}

static i64 set_flags(unsigned vector, u8 flags)
{
    struct trap_info table[2] = {{vector, flags, GUEST_CS64, trap_entry(vector)}};

    return hypercall(HC_SET_TRAP_TABLE, table);
}

i64 callback_register(enum callback_type type, u64 address)
{
    struct callback_request request = {type, CALLBACK_MASK_EVENTS, address};

    return hypercall(HC_CALLBACK_OP, CALLBACK_REGISTER, &request);
}

static void register_traps(void)
{
    static const u8 callbacks[] = {CALLBACK_EVENT, CALLBACK_FAILSAFE, CALLBACK_SYSCALL,
                                   CALLBACK_SYSCALL32};
    struct trap_info table[TRAP_COUNT + 1] = {0};

    for (unsigned i = 0; i < TRAP_COUNT; i++)
        table[i] = (struct trap_info){i, TRAP_MASK_EVENTS, GUEST_CS64, trap_entry(i)};
    table[TRAP_BREAKPOINT].flags |= TRAP_DPL;
    MUST(hypercall(HC_SET_TRAP_TABLE, table));
    for (unsigned i = 0; i < COUNT_OF(callbacks); i++)
        MUST(callback_register(callbacks[i], trap_entry(TRAP_CALLBACKS + callbacks[i])));
}

static void enter_user(const struct frame *frame, u64 stack)
{
    struct vcpu *vcpu = this_vcpu();
    struct frame copy = *frame;

    if (!vcpu->has_user_root)
        MUST(mmuext(MMUEXT_USER_ROOT, mfn_of(user_root()), 0));
    vcpu->has_user_root = true;
    MUST(hypercall(HC_STACK_SWITCH, GUEST_SS, stack));
    frame_resume(&copy);
}

void vcpu_context_init(struct vcpu_context *context, unsigned id)
{
    u64 stack_top = vcpu_stack_top(id);

    memset(context, 0, sizeof(*context));
    context->flags = CONTEXT_IN_KERNEL;
    context->registers.rip = (u64)vcpu_main;
    context->registers.cs = GUEST_CS64;
    context->registers.rflags = FLAG_FIXED;
    context->registers.rsp = stack_top - sizeof(u64); /* as after a call */
    context->registers.ss = GUEST_SS;
    context->kernel_ss = GUEST_SS;
    context->kernel_sp = stack_top;
    context->cr[3] = machine_address(kernel_root());
    context->event_callback = trap_entry(TRAP_EVENT);
    context->failsafe_callback = trap_entry(TRAP_FAILSAFE);
}

static void bring_up(unsigned id)
{
    struct vcpu_context context;

    vcpu_context_init(&context, id);
    i64 initialised = hypercall(HC_VCPU_OP, VCPU_INITIALISE, id, &context);
    if (initialised != -E_EXIST)
        MUST(initialised);
    MUST(hypercall(HC_VCPU_OP, VCPU_UP, id));
}

/*
 * A vCPU starts with a tick of 100 Hz, and without these features; the hypervisor ignores one that
 * the CPU lacks. Linux turns them on too, so a switch between the two need not write CR4.
 */
static void prepare_vcpu(void)
{
    write_cr4(read_cr4() | CR4_FSGSBASE | CR4_OSXSAVE);
    MUST(hypercall(HC_VCPU_OP, VCPU_STOP_PERIODIC, this_vcpu()->id));
}

/* A bare CPUID does not trap. */
static bool is_tcg(void)
{
    struct cpuid signature = cpuid(0x40000000, 0);

    return !memcmp(&signature.ebx, "TCGT", 4);
}

const struct cpu_kind pv_cpu = {
    .on_tcg = is_tcg,
    .events_enabled = enabled,
    .events_disable = disable,
    .events_enable = enable,
    .events_block = block,
    .traps_init = register_traps,
    .trap_set_flags = set_flags,
    .enter_user = enter_user,
    .bring_up = bring_up,
    .vcpu_init = prepare_vcpu,
};

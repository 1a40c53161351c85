/* A PV vCPU as a thread: its making, its switching and its end. */
#include "kernel/domain/cpuid.h"
#include "kernel/domain/runstate.h"
#include "kernel/pv/access.h"
#include "mm/audit.h"

_Noreturn void return_to_guest(struct registers *registers, struct iret_words *frame);

static void run(struct thread *thread)
{
    struct pv_vcpu *pv = CONTEXT_OF(thread);

    return_to_guest(&pv->registers, pv_leave(pv));
}

static void save(struct thread *thread)
{
    struct pv_vcpu *pv = CONTEXT_OF(thread);

    if (mmu_on_kernel_root(&thread->mmu))
        runstate_publish(pv->vcpu, pv->vcpu);
    pv_state_save(pv);
    pv_segments_save(pv);
}

static void restore(struct thread *thread)
{
    struct pv_vcpu *pv = CONTEXT_OF(thread);
    struct cpu *cpu = this_cpu();

    cpu->entry->cpu = cpu;
    cpu->entry->registers = &pv->registers;
    cpu->entry->count = &thread->count;
    cpu->entry->crossing = (struct crossing){0};
    cpu->entry->restricted = thread->mmu.space->isolation.restricted;
    pv_segments_restore(pv);
    pv_state_restore(pv);
    runstate_publish(pv->vcpu, pv->vcpu);
}

struct pv_vcpu *pv_create(struct vcpu *vcpu, pte_t *root)
{
    static const struct thread_ops ops = {run, save, restore};
    struct pv_vcpu *pv = vcpu_make_thread(vcpu, &ops, sizeof(*pv));

    pv->vcpu = vcpu;
    vcpu->period = FIRST_PERIOD;
    pv->traps = arena_alloc(&vcpu->domain->arena, 256 * sizeof(struct handler), 8);
    pv_state_init(pv);
    pv_segments_init(pv, root);
    return pv;
}

static void audit_descriptors(const struct space *space, const struct descriptor_table *table)
{
    for (unsigned i = 0; i < PAGES_FOR(table->entries * 8UL); i++)
        audit_use(space, pte_mfn(table->mappings[i]), FRAME_DESCRIPTORS);
}

static void audit(struct vcpu *vcpu)
{
    const struct pv_vcpu *pv = vcpu->context;

    audit_roots(pv_mmu(pv));
    audit_descriptors(&vcpu->domain->space, &pv->gdt);
    audit_descriptors(&vcpu->domain->space, &pv->ldt);
}

static void release(struct vcpu *vcpu)
{
    struct pv_vcpu *pv = vcpu->context;

    pv_set_ldt(pv, pv, 0, 0);
    pv_set_gdt(pv, pv, NULL, 0);
    mmu_set_root(pv_mmu(pv), pv_mmu(pv), MODE_USER, 0);
    mmu_set_root(pv_mmu(pv), pv_mmu(pv), MODE_KERNEL, 0);
}

static void import_registers(struct pv_vcpu *pv, const struct vcpu_context *context)
{
    const struct context_registers *r = &context->registers;

    pv->registers = (struct registers){
        .numbered = {r->rax, r->rcx, r->rdx, r->rbx, r->rbp, r->rsi, r->rdi, r->r8, r->r9, r->r10,
                     r->r11, r->r12, r->r13, r->r14, r->r15},
        .iret = {r->rip, (u16)r->cs | 3, pv_clean_flags(r->rflags), r->rsp, (u16)r->ss | 3},
    };
    pv->ds = r->ds;
    pv->es = r->es;
    pv->fs = r->fs;
    pv->gs = r->gs;
    pv->fs_base = context->fs_base;
    pv->gs_base = context->gs_base_kernel;
    pv->shadow_gs_base = context->gs_base_user;
    pv->iopl = MAX(KERNEL_RING, (r->rflags & FLAG_IOPL) >> FLAG_IOPL_SHIFT);
    pv_set_cr4(pv, context->cr[4]);
    pv_set_kernel_stack(pv, context->kernel_sp);
    if (context->flags & CONTEXT_FPU_VALID)
        fpu_import(&pv->fpu, context->fpu);
}

static bool import_handlers(struct pv_vcpu *pv, const struct vcpu_context *context)
{
    pv_set_traps(pv, 0);
    for (unsigned i = 0; i < COUNT_OF(context->traps); i++)
        if (context->traps[i].address && pv_set_trap(pv, i, &context->traps[i]))
            return false;
    return !pv_set_handler(&pv->event, context->event_callback, true) &&
           !pv_set_handler(&pv->failsafe, context->failsafe_callback,
                           context->flags & CONTEXT_FAILSAFE_MASKS) &&
           !pv_set_syscall_handler(pv, context->syscall_callback,
                                   context->flags & CONTEXT_SYSCALL_MASKS);
}

static bool import_tables(struct pv_vcpu *self, struct pv_vcpu *pv,
                          const struct vcpu_context *context)
{
    mfn_t root = context->cr[3] >> PAGE_SHIFT;

    return root && !mmu_set_root(pv_mmu(self), pv_mmu(pv), MODE_KERNEL, root) &&
           !mmu_set_root(pv_mmu(self), pv_mmu(pv), MODE_USER, context->cr[1] >> PAGE_SHIFT) &&
           !pv_set_gdt(self, pv, context->gdt_frames, context->gdt_entries) &&
           !pv_set_ldt(self, pv, context->ldt_base, context->ldt_entries);
}

static long initialise(struct vcpu *self, struct vcpu *vcpu, u64 argument)
{
    struct pv_vcpu *pv = vcpu->context;
    struct vcpu_context copy, *context = &copy;

    if (!pv_copy_in(context, argument, sizeof(*context)))
        return -E_FAULT;
    hw_preempt_point();
    if (!(context->flags & CONTEXT_IN_KERNEL) || !is_canonical(context->registers.rip) ||
        !is_canonical(context->fs_base) || !is_canonical(context->gs_base_kernel) ||
        !is_canonical(context->gs_base_user))
        return -E_INVAL;
    if (!import_handlers(pv, context) || !import_tables(self->context, pv, context)) {
        release(vcpu);
        return -E_INVAL;
    }
    import_registers(pv, context);
    for (unsigned i = 0; i < 8; i++)
        pv_set_debug_register(pv, i, context->dr[i]);
    vcpu->initialised = true;
    return 0;
}

/* A PV guest knows the machine's own numbers. */
static mfn_t frame_of(const struct domain *domain, u64 number)
{
    (void)domain;
    return number;
}

static mfn_t root_of(const struct vcpu *vcpu, unsigned mode)
{
    return vcpu->thread.mmu.root[mode];
}

/* No MSR fills a PV guest's hypercall page: that is done as the guest is loaded. */
static void add_xen_leaves(struct cpuid_query *query)
{
    if (query->leaf == CPUID_XEN)
        query->answer = cpuid_signature(CPUID_XEN_HYPERCALLS, XEN_SIGNATURE);
    else if (query->leaf == CPUID_XEN_VERSION)
        query->answer.eax = XEN_VERSION;
    else if (query->leaf == CPUID_XEN_HYPERCALLS)
        query->answer.eax = 1;
}

const struct guest_kind pv_kind = {
    .features = BIT(FEATURE_KEEP_ACCESSED_DIRTY) | BIT(FEATURE_GRANT_AVAILABLE_BITS),
    .reserved_start = RESERVED_START,
    .build = pv_build,
    .initialise = initialise,
    .audit = audit,
    .release = release,
    .cpuid = add_xen_leaves,
    .copy_in = pv_copy_in,
    .copy_out = pv_copy_out,
    .frame_of = frame_of,
    .root_names = {[MODE_KERNEL] = "kernel", [MODE_USER] = "user"},
    .root = root_of,
};

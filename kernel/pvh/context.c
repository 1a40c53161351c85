/* A PVH vCPU as a thread: its making, its switching, and the loop that runs it. */
#include "kernel/pvh/context.h"
#include "kernel/domain/runstate.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/build.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/msr.h"
#include "kernel/pvh/pvh.h"
#include "kernel/pvh/start.h"
#include "kernel/pvh/vapic.h"

/*
 * No work is missed between the checks and the entry. Whoever gives the vCPU work then interrupts
 * its CPU, and that interrupt stays pending until it causes an exit.
 */
static void run(struct thread *thread)
{
    struct pvh_vcpu *pvh = CONTEXT_OF(thread);

    for (;;) {
        vcpu_handle_requests(pvh->vcpu);
        if (READ_ONCE(pvh->start))
            pvh_reset(pvh, __atomic_exchange_n(&pvh->start, 0, __ATOMIC_SEQ_CST));
        pvh_offer_interrupt(pvh);
        pvh_handle(pvh, pvh_backend->run(pvh));
        hw_preempt_point();
    }
}

static void save(struct thread *thread)
{
    struct pvh_vcpu *pvh = CONTEXT_OF(thread);

    runstate_publish(pvh->vcpu, pvh->vcpu);
    pvh_backend->unload(pvh);
    write_dr6(DR6_CLEAR); /* as a PV guest expects it */
    fpu_save(&pvh->fpu);
    pvh->breakpoints[0] = read_dr0();
    pvh->breakpoints[1] = read_dr1();
    pvh->breakpoints[2] = read_dr2();
    pvh->breakpoints[3] = read_dr3();
}

static void restore(struct thread *thread)
{
    struct pvh_vcpu *pvh = CONTEXT_OF(thread);

    this_cpu()->entry->cpu = this_cpu();
    write_breakpoints(pvh->breakpoints);
    fpu_restore(&pvh->fpu);
    pvh_backend->load(pvh);
    runstate_publish(pvh->vcpu, pvh->vcpu);
}

void pvh_create(struct vcpu *vcpu, struct pvh_machine *machine, mfn_t root)
{
    static const struct thread_ops ops = {.main = run, .save = save, .restore = restore};
    struct pvh_vcpu *pvh = vcpu_make_thread(vcpu, &ops, sizeof(*pvh));
    struct mmu *mmu = &vcpu->thread.mmu;

    pvh->vcpu = vcpu;
    pvh->machine = machine;
    pvh->control = arena_alloc(&vcpu->domain->arena, BACKEND_PAGES * PAGE_SIZE, PAGE_SIZE);
    pvh->dr6 = DR6_CLEAR;
    pvh_msrs_init(pvh);
    pvh_apic_reset(pvh);
    fpu_init(&pvh->fpu, &vcpu->domain->arena);
    mmu->cr3[MODE_KERNEL] = pte_make(root, 0);
}

enum { ROOT_HYPERVISOR, ROOT_NESTED };

static mfn_t root_of(const struct vcpu *vcpu, unsigned which)
{
    const struct pvh_vcpu *pvh = vcpu->context;

    if (which == ROOT_NESTED)
        return window_mfn(pvh->machine->nested_root);
    return pte_mfn(vcpu->thread.mmu.cr3[MODE_KERNEL]);
}

const struct guest_kind pvh_kind = {
    .features = BIT(FEATURE_TRANSLATED) | BIT(FEATURE_CALLBACK_VECTOR) | BIT(FEATURE_SAFE_CLOCK),
    .table_pages = pvh_table_pages,
    .build = pvh_build,
    .initialise = pvh_initialise,
    .cpuid = pvh_cpuid,
    .copy_in = pvh_copy_in,
    .copy_out = pvh_copy_out,
    .frame_of = domain_frame,
    .root_names = {[ROOT_HYPERVISOR] = "hypervisor", [ROOT_NESTED] = "nested"},
    .root = root_of,
};

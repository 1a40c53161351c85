/*
 * The AMD-V back end (AMD APM volume 2, chapter 15).
 *
 * A guest must not reach the machine, keep its CPU, or find what another guest left there. So
 * nested paging is always on, the host's interrupts always cause an exit, and so does every
 * instruction that acts beyond the vCPU. An ASID is flushed before it serves another vCPU.
 */
#include "kernel/pvh/svm.h"
#include "kernel/lib/x86_cpuid.h"
#include "kernel/lib/x86_segment.h"
#include "kernel/pvh/cr4.h"
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/opcodes.h"
#include "kernel/pvh/svm_tcg.h"
#include "kernel/pvh/wait.h"
#include "mm/tags.h"

#define PAT_ALL_WRITE_BACK 0x0606060606060606

/* What is intercepted, and each instruction's length for processors that do not tell it. */
static const struct {
    u8 cause, length;
} exits[] = {
    [VMEXIT_INTR] = {.cause = CAUSE_NONE},
    [VMEXIT_NMI] = {.cause = CAUSE_NONE},
    [VMEXIT_VINTR] = {.cause = CAUSE_NONE},
    [VMEXIT_RDPMC] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_CPUID] = {.cause = CAUSE_CPUID, .length = 2},
    [VMEXIT_INVD] = {.cause = CAUSE_SKIP, .length = 2},
    [VMEXIT_PAUSE] = {.cause = CAUSE_PAUSE, .length = 2},
    [VMEXIT_HLT] = {.cause = CAUSE_HALT, .length = 1},
    [VMEXIT_INVLPGA] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_IOIO] = {.cause = CAUSE_UNDEFINED},            /* only INS and OUTS get this far */
    [VMEXIT_MSR] = {.cause = CAUSE_READ_MSR, .length = 2}, /* or a write */
    [VMEXIT_SHUTDOWN] = {.cause = CAUSE_TRIPLE_FAULT},
    [VMEXIT_VMRUN] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_VMMCALL] = {.cause = CAUSE_HYPERCALL, .length = 3},
    [VMEXIT_VMLOAD] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_VMSAVE] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_STGI] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_CLGI] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_SKINIT] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_WBINVD] = {.cause = CAUSE_SKIP, .length = 2},
    [VMEXIT_MONITOR] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_MWAIT] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_MWAIT_CONDITIONAL] = {.cause = CAUSE_UNDEFINED},
    [VMEXIT_XSETBV] = {.cause = CAUSE_XSETBV, .length = 3},
    [VMEXIT_RDPRU] = {.cause = CAUSE_UNDEFINED},
};

static u32 svm_features;          /* from CPUID */
static u64 host_states[MAX_CPUS]; /* what VMLOAD restores after each exit */

static void pass_through_msr(u8 *bitmap, u32 msr)
{
    u8 *part = bitmap + (msr > UINT16_MAX ? MSRPM_HIGH : MSRPM_LOW);
    unsigned bit = (u16)msr * MSRPM_BITS_PER_MSR;

    part[bit / 8] &= ~((MSRPM_READ | MSRPM_WRITE) << bit % 8);
}

/* VMRUN saves part of the host's state in the first page, and VMSAVE the rest in the second. */
static void init_cpu(mfn_t pages)
{
    host_states[this_cpu()->id] = (pages + 1) * PAGE_SIZE;
    write_msr(MSR_EFER, read_msr(MSR_EFER) | EFER_SVME);
    write_msr(MSR_VM_HSAVE_PA, pages * PAGE_SIZE);
    __asm__ volatile("vmsave %0" : : "a"(host_states[this_cpu()->id]) : "memory");
}

static bool filters_pauses(void)
{
    return svm_features & CPUID_EXTA_EDX_PAUSE_FILTER;
}

/* At the next entry. */
static void flush(struct vmcb *vmcb)
{
    vmcb->tlb_control = svm_features & CPUID_EXTA_EDX_FLUSH_BY_ASID ? TLB_CONTROL_FLUSH_ASID
                                                                    : TLB_CONTROL_FLUSH_ALL;
}

static void flush_vcpu(const struct pvh_vcpu *pvh)
{
    flush(pvh->control);
}

static void load(struct pvh_vcpu *pvh)
{
    const struct mmu *mmu = &pvh->vcpu->thread.mmu;
    struct vmcb *vmcb = pvh->control;

    vmcb->guest_asid = tags_asid(mmu);
    if (!mmu->seat_kept)
        flush(vmcb);

    /*
     * DS and ES must be null. An exit may look them up again (section 15.6), and selectors that a
     * PV guest has left there are in no table now.
     */
    __asm__ volatile("mov %0, %%ds; mov %0, %%es" : : "r"(0));
}

/* QEMU 7.2's TCG lets XSETBV through, whatever is intercepted. */
static void unload(struct pvh_vcpu *pvh)
{
    if (features.tcg && features.xsave)
        fpu_adopt_xcr0(&pvh->fpu);
}

static void reset(struct pvh_vcpu *pvh)
{
    const struct pvh_machine *machine = pvh->machine;
    struct vmcb *vmcb = memset(pvh->control, 0, sizeof(*vmcb));

    vmcb->intercept_cr_writes = INTERCEPT_CR4;
    vmcb->intercept_exceptions = EXCEPTIONS_THAT_EXIT;
    for (unsigned exitcode = VMEXIT_INTR; exitcode < COUNT_OF(exits); exitcode++)
        if (exits[exitcode].cause && (exitcode != VMEXIT_PAUSE || machine->ple_gap))
            vmcb->intercepts |= INTERCEPT(exitcode);
    vmcb->pause_filter_threshold = machine->ple_gap;
    vmcb->pause_filter_count =
        machine->ple_gap ? MIN(pvh_pauses_in_window(machine), UINT16_MAX) : 0;
    vmcb->iopm_base_pa = pvh_port_bitmap;
    vmcb->msrpm_base_pa = pvh_msr_bitmap;
    vmcb->guest_asid = tags_asid(&pvh->vcpu->thread.mmu);
    vmcb->np_enable = NP_ENABLE;
    flush(vmcb);
    vmcb->n_cr3 = window_mfn(machine->nested_root) * PAGE_SIZE;

    vmcb->cs = pvh->first_segments[CONTEXT_CS];
    vmcb->ds = vmcb->fs = vmcb->gs = pvh->first_segments[CONTEXT_DS];
    vmcb->ss = pvh->first_segments[CONTEXT_SS];
    vmcb->es = pvh->first_segments[CONTEXT_ES];
    vmcb->tr = pvh->first_segments[CONTEXT_TR];
    vmcb->gdtr.limit = vmcb->idtr.limit = UINT16_MAX;
    vmcb->rsp = pvh->registers.rsp;
    vmcb->cr0 = pvh->cr0;
    vmcb->cr3 = pvh->cr3;
    vmcb->cr4 = pvh->cr4 | CR4_MCE;
    vmcb->dr6 = DR6_CLEAR;
    vmcb->dr7 = DR7_CLEAR;
    vmcb->g_pat = PAT_ALL_WRITE_BACK;
    if (features.tcg)
        svm_tcg_intercept(vmcb);
}

unsigned svm_read_move(struct pvh_vcpu *pvh, struct vmcb *vmcb, u64 *value)
{
    bool wide = (pvh->efer & EFER_LMA) && (vmcb->cs.attributes & SEG_L);
    u64 address = wide ? vmcb->rip : (u32)(vmcb->cs.base + vmcb->rip);
    unsigned length = pvh_read_move(pvh, address, wide, value);

    if (!length)
        flush(vmcb);
    return length;
}

/* AMD-V cannot guard single bits, so every write exits and is carried out here. */
static struct exit write_guest_cr4(struct pvh_vcpu *pvh, struct vmcb *vmcb)
{
    u64 value;
    unsigned length = svm_read_move(pvh, vmcb, &value);

    if (!length)
        return (struct exit){.cause = CAUSE_NONE};
    if (!pvh_cr4_allows(pvh, value))
        return (struct exit){.cause = CAUSE_EXCEPTION, .vector = TRAP_PROTECTION};
    pvh->cr4 = vmcb->cr4 = value | CR4_MCE;
    flush(vmcb);
    return (struct exit){.cause = CAUSE_SKIP, .length = length};
}

static struct exit describe(struct pvh_vcpu *pvh, struct vmcb *vmcb)
{
    u64 code = vmcb->exitcode, info = vmcb->exitinfo1;
    struct exit exit = {.cause = CAUSE_UNDEFINED};

    if (code == VMEXIT_NPF)
        return (struct exit){.cause = CAUSE_NESTED_FAULT, .address = vmcb->exitinfo2};
    if (code > VMEXIT_NPF)
        return (struct exit){.cause = CAUSE_INVALID_STATE, .code = code};
    if (code == VMEXIT_CR4_WRITE)
        return write_guest_cr4(pvh, vmcb);
    if (code < VMEXIT_EXCP0)
        return svm_tcg_write_register(pvh, vmcb);
    if (code < VMEXIT_INTR)
        return (struct exit){.cause = CAUSE_EXCEPTION, .vector = code - VMEXIT_EXCP0};
    if (code == VMEXIT_IOIO && !(info & IOIO_STR))
        return (struct exit){
            .cause = info & IOIO_TYPE_IN ? CAUSE_IN : CAUSE_OUT,
            .length = vmcb->exitinfo2 - vmcb->rip,
            .size = IOIO_SIZE(info),
            .port = IOIO_PORT(info),
        };
    if (code < COUNT_OF(exits) && exits[code].cause)
        exit = (struct exit){.cause = exits[code].cause, .length = exits[code].length};
    if (code == VMEXIT_MSR && info)
        exit.cause = CAUSE_WRITE_MSR;
    if (code == VMEXIT_PAUSE)
        exit.whole_loop = filters_pauses();
    if (svm_features & CPUID_EXTA_EDX_NRIPS)
        exit.length = vmcb->nrip - vmcb->rip;
    return exit;
}

/*
 * An interrupt goes in as a virtual one, which the guest takes at once, because QEMU 7.2's TCG may
 * deliver an injected one twice. If VINTR is intercepted, the same V_IRQ only causes an exit when
 * the guest could take an interrupt: that is AMD-V's interrupt window.
 */
static void write_events(const struct pvh_vcpu *pvh, struct vmcb *vmcb, bool interrupt)
{
    bool window = pvh->wants_window && !interrupt;

    vmcb->intercepts =
        (vmcb->intercepts & ~INTERCEPT(VMEXIT_VINTR)) | (window ? INTERCEPT(VMEXIT_VINTR) : 0);
    vmcb->v_intr_control = (vmcb->v_intr_control & V_TPR) | V_INTR_MASKING | V_IGN_TPR |
                           (interrupt || window ? V_IRQ : 0);
    vmcb->v_intr_vector = pvh->injection & INJECT_VECTOR;
    vmcb->eventinj = interrupt ? 0 : pvh->injection;
    vmcb->interrupt_shadow = pvh->in_shadow ? INTERRUPT_SHADOW : 0;
}

/* TCG reports an interrupt as an exception of that vector, which VMRUN would refuse. */
static u64 event_cut_short(const struct pvh_vcpu *pvh, const struct vmcb *vmcb, bool interrupt)
{
    bool is_ours = interrupt && (vmcb->exitintinfo & INJECT_VECTOR) == vmcb->v_intr_vector;

    return features.tcg && is_ours ? pvh->injection : vmcb->exitintinfo;
}

/*
 * An event that was not delivered goes in again: one that the exit cut short, or an interrupt that
 * the guest has yet to take. INT n, whose type is higher, needs no help: it is simply run again.
 */
static void read_events(struct pvh_vcpu *pvh, const struct vmcb *vmcb, bool interrupt)
{
    pvh->in_shadow = vmcb->interrupt_shadow & INTERRUPT_SHADOW;
    if ((vmcb->exitintinfo & INJECT_VALID) && (vmcb->exitintinfo & INJECT_TYPE) <= INJECT_EXCEPTION)
        pvh->injection = event_cut_short(pvh, vmcb, interrupt);
    else if (!interrupt || !(vmcb->v_intr_control & V_IRQ))
        pvh->injection = 0;
}

/* VMRUN insists on SVME in the guest's EFER, but the guest must not see it. */
static void write_registers(const struct pvh_vcpu *pvh, struct vmcb *vmcb)
{
    vmcb->efer = pvh->efer | EFER_SVME;
    vmcb->rflags = pvh->registers.rflags;
    vmcb->rip = pvh->registers.rip;
    vmcb->rax = pvh->registers.rax;
}

static void read_registers(struct pvh_vcpu *pvh, const struct vmcb *vmcb)
{
    pvh->registers.rax = vmcb->rax;
    pvh->registers.iret = (struct iret_words){
        .rip = vmcb->rip,
        .cs = vmcb->cs.selector,
        .rflags = vmcb->rflags,
        .rsp = vmcb->rsp,
        .ss = vmcb->ss.selector,
    };
    pvh->vcpu->thread.mmu.mode = vmcb->cpl ? MODE_USER : MODE_KERNEL;
    pvh->efer = vmcb->efer & ~EFER_SVME;
    pvh->cr0 = vmcb->cr0;
    pvh->cr3 = vmcb->cr3;
    pvh->cr4 = vmcb->cr4;
}

static struct exit run(struct pvh_vcpu *pvh)
{
    struct vmcb *vmcb = pvh->control;
    bool interrupt = pvh->injection && (pvh->injection & INJECT_TYPE) == INJECT_INTERRUPT;

    if (features.tcg && svm_tcg_must_halt(pvh))
        return (struct exit){.cause = CAUSE_HALT, .length = exits[VMEXIT_HLT].length};

    write_events(pvh, vmcb, interrupt);
    write_registers(pvh, vmcb);
    pvh->registers.rax = window_mfn(vmcb) * PAGE_SIZE; /* VMRUN's operand */
    if (features.tcg)
        svm_tcg_enter(pvh, vmcb, host_states[this_cpu()->id]);
    else
        svm_enter(&pvh->registers, host_states[this_cpu()->id]);
    vmcb->tlb_control = TLB_CONTROL_DO_NOTHING;
    read_registers(pvh, vmcb);
    read_events(pvh, vmcb, interrupt);
    return describe(pvh, vmcb);
}

const struct pvh_backend *svm_probe(void)
{
    static const struct pvh_backend backend = {
        .hypercall = {INSTRUCTION_VMMCALL},
        .pass_through_msr = pass_through_msr,
        .init_cpu = init_cpu,
        .filters_pauses = filters_pauses,
        .load = load,
        .unload = unload,
        .flush = flush_vcpu,
        .reset = reset,
        .run = run,
    };

    if (!(cpuid(CPUID_EXTENDED_FEATURES, 0).ecx & CPUID_EXT1_ECX_SVM) ||
        (read_msr(MSR_VM_CR) & VM_CR_SVMDIS))
        return NULL;

    struct cpuid svm = cpuid(CPUID_SVM_FEATURES, 0); /* ebx is the number of ASIDs */
    if (!(svm.edx & CPUID_EXTA_EDX_NP) || svm.ebx <= FIRST_SEATED_ASID)
        return NULL;
    svm_features = svm.edx;
    tags_seats = MIN(SEATS, svm.ebx - FIRST_SEATED_ASID);
    return &backend;
}

/*
 * The VT-x back end (Intel SDM volume 3, chapters 25 to 29).
 *
 * A guest must not reach the machine, keep its CPU, or find what another guest left there. So EPT
 * is always on, the host's interrupts always cause an exit, and so does every instruction that acts
 * beyond the vCPU. What the VMCS does not hold, load() and unload() switch by hand.
 */
#include "kernel/pvh/vmx.h"
#include "kernel/clock.h"
#include "kernel/lib/x86_cpuid.h"
#include "kernel/lib/x86_segment.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/cr4.h"
#include "kernel/pvh/interrupt.h"
#include "kernel/pvh/opcodes.h"
#include "kernel/speculation.h"
#include "mm/tags.h"

/* A CPU that lacks a NEEDED control runs no PVH guest. A WANTED one is used where it exists. */
#define PIN_WANTED (PIN_EXTERNAL_INTERRUPT_EXITING | PIN_NMI_EXITING)
#define PRIMARY_NEEDED                                                                             \
    (PRIMARY_HLT_EXITING | PRIMARY_MWAIT_EXITING | PRIMARY_RDPMC_EXITING |                         \
     PRIMARY_USE_TPR_SHADOW | PRIMARY_UNCONDITIONAL_IO_EXITING | PRIMARY_USE_MSR_BITMAPS |         \
     PRIMARY_MONITOR_EXITING | PRIMARY_ACTIVATE_SECONDARY_CONTROLS)
#define SECONDARY_NEEDED (SECONDARY_ENABLE_EPT | SECONDARY_UNRESTRICTED_GUEST)
#define SECONDARY_WANTED                                                                           \
    (SECONDARY_ENABLE_RDTSCP | SECONDARY_ENABLE_VPID | SECONDARY_WBINVD_EXITING |                  \
     SECONDARY_ENABLE_INVPCID)
#define EXIT_NEEDED                                                                                \
    (EXIT_SAVE_DEBUG_CONTROLS | EXIT_HOST_ADDRESS_SPACE_SIZE | EXIT_SAVE_IA32_EFER |               \
     EXIT_LOAD_IA32_EFER)
#define ENTRY_NEEDED (ENTRY_LOAD_DEBUG_CONTROLS | ENTRY_LOAD_IA32_EFER)
#define EPT_NEEDED                                                                                 \
    (EPT_CAP_PAGE_WALK_LENGTH_4 | EPT_CAP_WRITE_BACK | EPT_CAP_2MB_PAGES | EPT_CAP_INVEPT |        \
     EPT_CAP_ALL_CONTEXT_INVEPT)

/* The guest only seems to own these. VT-x insists on NE, and CD and NW would reach the host. */
#define CR0_HOST_OWNED (CR0_NE | CR0_NW | CR0_CD)

#define NO_LINKED_VMCS UINT64_MAX

#define FIELD_INDICES 32 /* covers every field that our controls bring into play */
#define KNOWN_REASONS 64 /* a later one belongs to a feature that we never enable */

/* The guest's MSRs that the VMCS does not hold. We need none of ours while the vCPU is loaded. */
static const u32 switched_msrs[] = {MSR_STAR, MSR_LSTAR, MSR_CSTAR, MSR_FMASK, MSR_SHADOW_GS_BASE};
_Static_assert(COUNT_OF(switched_msrs) == SWITCHED_MSRS, "the vCPU has room for each");

bool vmx_enter(struct registers *registers, bool launched);
extern const u8 vmx_exit[];

static u32 revision;    /* which every VMCS must begin with */
static u32 millisecond; /* in ticks of the preemption timer */
static u64 invept_kind;
static bool has_pause_loop_exits;

static u64 vmread(enum vmcs_field field)
{
    u64 value;

    __asm__ volatile("vmread %1, %0" : "=rm"(value) : "r"((u64)field) : "cc");
    return value;
}

static void vmwrite(enum vmcs_field field, u64 value)
{
    __asm__ volatile("vmwrite %1, %0" : : "r"((u64)field), "rm"(value) : "cc");
}

/* The MSR has the bits that must be set in its low half, and those that may be in its high. */
static u32 adjusted(u32 msr, u32 wanted)
{
    u64 limits = read_msr(msr);

    return (wanted | limits) & limits >> 32;
}

static bool allows(u32 msr, u32 wanted)
{
    return (adjusted(msr, wanted) & wanted) == wanted;
}

static void pass_through_msr(u8 *bitmap, u32 msr)
{
    u8 *byte = bitmap + (msr > UINT16_MAX ? MSR_BITMAP_HIGH : MSR_BITMAP_LOW) + (u16)msr / 8;

    byte[MSR_BITMAP_READ] &= ~BIT(msr % 8);
    byte[MSR_BITMAP_WRITE] &= ~BIT(msr % 8);
}

static void init_cpu(mfn_t pages)
{
    u64 region = pages * PAGE_SIZE, control = read_msr(IA32_FEATURE_CONTROL);
    bool failed;

    if (!(control & FEATURE_CONTROL_LOCK))
        write_msr(IA32_FEATURE_CONTROL,
                  control | FEATURE_CONTROL_LOCK | FEATURE_CONTROL_VMX_OUTSIDE_SMX);
    write_cr4(tlbs[this_cpu()->id].cr4 |= CR4_VMXE);
    revision = read_msr(IA32_VMX_BASIC) & VMX_BASIC_REVISION_IDENTIFIER;
    millisecond = clock_tsc_hz / (SECOND / MILLISECOND) >>
                  (read_msr(IA32_VMX_MISC) & VMX_MISC_PREEMPTION_TIMER_RATE);
    *(u32 *)window_of(pages) = revision;
    __asm__ volatile("vmxon %1" : "=@ccbe"(failed) : "m"(region) : "memory");
    if (failed)
        panic("CPU %u announces VT-x, but will not turn it on", this_cpu()->id);
}

static bool filters_pauses(void)
{
    return has_pause_loop_exits;
}

static u64 ept_pointer(const struct pvh_machine *machine)
{
    return window_mfn(machine->nested_root) * PAGE_SIZE | EPTP_WRITE_BACK | EPTP_PAGE_WALK_LENGTH_4;
}

/*
 * A translation is tagged with its VPID and its EPT root. INVEPT drops all that have this root
 * (section 29.4.3.1): a sibling's under the same VPID, and those of a domain that had its frame.
 */
static void flush(const struct pvh_vcpu *pvh)
{
    const u64 operand[2] = {ept_pointer(pvh->machine)};

    __asm__ volatile("invept %0, %1" : : "m"(operand), "r"(invept_kind) : "cc", "memory");
}

static void write_host_state(const struct pvh_vcpu *pvh)
{
    struct table_register gdt, idt;
    u16 task;

    __asm__("sgdt %0; sidt %1; str %2" : "=m"(gdt), "=m"(idt), "=r"(task));
    vmwrite(HOST_CR0, read_cr0());
    vmwrite(HOST_CR3, read_cr3());
    vmwrite(HOST_CR4, read_cr4());
    vmwrite(HOST_IA32_EFER, read_msr(MSR_EFER));
    vmwrite(HOST_CS_SELECTOR, HYPERVISOR_CS);
    vmwrite(HOST_SS_SELECTOR, HYPERVISOR_SS);
    vmwrite(HOST_TR_SELECTOR, task);
    vmwrite(HOST_TR_BASE, (u64)&this_cpu()->tss);
    vmwrite(HOST_GDTR_BASE, gdt.base);
    vmwrite(HOST_IDTR_BASE, idt.base);
    vmwrite(HOST_RSP, (u64)&pvh->registers.vector);
    vmwrite(HOST_RIP, (u64)vmx_exit);
}

/* No CPU keeps a VMCS that it does not run, so a vCPU moves without an IPI. */
static void load(struct pvh_vcpu *pvh)
{
    u64 vmcs = window_mfn(pvh->control) * PAGE_SIZE;

    *(u32 *)pvh->control = revision;
    __asm__ volatile("vmclear %0; vmptrld %0" : : "m"(vmcs) : "cc", "memory");
    pvh->launched = false;
    vmwrite(VIRTUAL_PROCESSOR_IDENTIFIER, tags_asid(&pvh->vcpu->thread.mmu));
    if (!pvh->vcpu->thread.mmu.seat_kept)
        flush(pvh);
    write_host_state(pvh);
    write_cr2(pvh->cr2);
    write_dr6(pvh->dr6);
    for (unsigned i = 0; i < COUNT_OF(switched_msrs); i++)
        write_msr(switched_msrs[i], pvh->msrs[i]);
}

static void unload(struct pvh_vcpu *pvh)
{
    u64 vmcs = window_mfn(pvh->control) * PAGE_SIZE;

    __asm__ volatile("vmclear %0" : : "m"(vmcs) : "cc", "memory");
    pvh->cr2 = read_cr2();
    pvh->dr6 = read_dr6();
    for (unsigned i = 0; i < COUNT_OF(switched_msrs); i++)
        pvh->msrs[i] = read_msr(switched_msrs[i]);
    trap_init_system_calls(this_cpu());
}

/* Bochs looks like bare metal. Its workaround costs nothing on that, but much under KVM. */
static bool may_be_bochs(void)
{
    return !cpu_facts.virtual;
}

static void set_controls(const struct pvh_vcpu *pvh)
{
    const struct pvh_machine *machine = pvh->machine;
    u32 pin = PIN_WANTED, primary = PRIMARY_NEEDED, secondary = SECONDARY_NEEDED | SECONDARY_WANTED;
    u32 entry = ENTRY_NEEDED | (pvh->efer & EFER_LMA ? ENTRY_IA32E_MODE_GUEST : 0);

    if (may_be_bochs())
        pin |= PIN_ACTIVATE_VMX_PREEMPTION_TIMER;
    if (machine->ple_gap && has_pause_loop_exits)
        secondary |= SECONDARY_PAUSE_LOOP_EXITING;
    else if (machine->ple_gap)
        primary |= PRIMARY_PAUSE_EXITING;
    vmwrite(PIN_BASED_CONTROLS, adjusted(IA32_VMX_TRUE_PINBASED_CTLS, pin));
    vmwrite(PRIMARY_PROCESSOR_BASED_CONTROLS, adjusted(IA32_VMX_TRUE_PROCBASED_CTLS, primary));
    vmwrite(SECONDARY_PROCESSOR_BASED_CONTROLS, adjusted(IA32_VMX_PROCBASED_CTLS2, secondary));
    vmwrite(VM_EXIT_CONTROLS, adjusted(IA32_VMX_TRUE_EXIT_CTLS, EXIT_NEEDED));
    vmwrite(VM_ENTRY_CONTROLS, adjusted(IA32_VMX_TRUE_ENTRY_CTLS, entry));
    vmwrite(EXCEPTION_BITMAP, EXCEPTIONS_THAT_EXIT);
    vmwrite(ADDRESS_OF_MSR_BITMAPS, pvh_msr_bitmap);

    /* The guest's CR8 goes to this page, or it would set the priority of our own APIC. */
    vmwrite(VIRTUAL_APIC_ADDRESS, (window_mfn(pvh->control) + 1) * PAGE_SIZE);

    vmwrite(EPT_POINTER, ept_pointer(machine));
    vmwrite(VIRTUAL_PROCESSOR_IDENTIFIER, tags_asid(&pvh->vcpu->thread.mmu));
    vmwrite(PLE_GAP, machine->ple_gap);
    vmwrite(PLE_WINDOW, machine->ple_window);
    vmwrite(CR0_GUEST_HOST_MASK, CR0_HOST_OWNED);
    vmwrite(CR4_GUEST_HOST_MASK, ~pvh_cr4_offered | CR4_MCE);
    vmwrite(VMCS_LINK_POINTER, NO_LINKED_VMCS);
}

static void set_segment(enum vmcs_segment number, struct segment segment)
{
    unsigned from_es = VMCS_FIELD(0, 0, number);

    vmwrite(GUEST_ES_SELECTOR + from_es, segment.selector);
    vmwrite(GUEST_ES_BASE + from_es, segment.base);
    vmwrite(GUEST_ES_LIMIT + from_es, segment.limit);
    vmwrite(GUEST_ES_ACCESS_RIGHTS + from_es, SEG_UNPACKED(segment.attributes));
}

/* A new VMCS need not hold zeros (section 25.11.3). Writing a field that it lacks does no harm. */
static void clear_fields(void)
{
    for (unsigned width = 0; width < VMCS_WIDTHS; width++)
        for (unsigned type = 0; type < VMCS_TYPES; type++)
            for (unsigned index = 0; index < FIELD_INDICES; index++)
                vmwrite(VMCS_FIELD(width, type, index), 0);
}

static void reset(struct pvh_vcpu *pvh)
{
    clear_fields();
    write_host_state(pvh);
    set_controls(pvh);
    for (enum vmcs_segment number = VMCS_ES; number <= VMCS_GS; number++)
        set_segment(number, pvh->first_segments[CONTEXT_DS]);
    set_segment(VMCS_CS, pvh->first_segments[CONTEXT_CS]);
    set_segment(VMCS_SS, pvh->first_segments[CONTEXT_SS]);
    set_segment(VMCS_ES, pvh->first_segments[CONTEXT_ES]);
    vmwrite(GUEST_LDTR_ACCESS_RIGHTS, ACCESS_RIGHTS_UNUSABLE);
    set_segment(VMCS_TR, pvh->first_segments[CONTEXT_TR]);
    vmwrite(GUEST_GDTR_LIMIT, UINT16_MAX);
    vmwrite(GUEST_IDTR_LIMIT, UINT16_MAX);
    vmwrite(GUEST_CR0, pvh->cr0 | CR0_NE);
    vmwrite(CR0_READ_SHADOW, pvh->cr0);
    vmwrite(GUEST_CR3, pvh->cr3);
    vmwrite(GUEST_CR4, pvh->cr4 | CR4_VMXE | CR4_MCE);
    vmwrite(CR4_READ_SHADOW, pvh->cr4);
    vmwrite(GUEST_RSP, pvh->registers.rsp);
    vmwrite(GUEST_DR7, DR7_CLEAR);
    pvh->efer_in_vmcs = 0;
    flush(pvh);
}

/*
 * A write to CR0 or CR4 exits if a bit that the host owns differs from the read shadow. We do not
 * emulate it: we put the value in the shadow, and the guest runs the write again without an exit.
 */
static struct exit guard_control_register(struct pvh_vcpu *pvh, u64 qualification)
{
    unsigned number = CR_ACCESS_CONTROL_REGISTER(qualification);
    u64 value = *register_numbered(&pvh->registers, CR_ACCESS_GENERAL_REGISTER(qualification));

    if (!(vmread(GUEST_CS_ACCESS_RIGHTS) & ACCESS_RIGHTS_L))
        value = (u32)value;
    if (number != 0 && (number != 4 || !pvh_cr4_allows(pvh, value)))
        return (struct exit){.cause = CAUSE_EXCEPTION, .vector = TRAP_PROTECTION};
    vmwrite(number == 0 ? CR0_READ_SHADOW : CR4_READ_SHADOW, value);
    return (struct exit){.cause = CAUSE_NONE};
}

/*
 * The exit comes before the event has had its effects, so they are ours to bring about
 * (section 28.1): an NMI must reach our handler, and a debug exception must update DR6 and DR7.
 */
static struct exit describe_event(struct pvh_vcpu *pvh, u64 event, u64 qualification)
{
    unsigned vector = event & INJECT_VECTOR;

    if (vector == TRAP_NMI) {
        __asm__ volatile("int %0" : : "i"(TRAP_NMI));
        return (struct exit){.cause = CAUSE_NONE};
    }
    if (vector == TRAP_DEBUG) {
        write_dr6((read_dr6() & ~DR6_B0_TO_B3) | (qualification & DR6_CAUSES));
        vmwrite(GUEST_DR7, vmread(GUEST_DR7) & ~DR7_GD);
    }

    /* INT1 goes back in as what it is, so that a fault in its delivery names the instruction. */
    if ((event & INJECT_TYPE) == PRIVILEGED_SOFTWARE_EXCEPTION) {
        vmwrite(VM_ENTRY_INSTRUCTION_LENGTH, vmread(VM_EXIT_INSTRUCTION_LENGTH));
        pvh_raise(pvh, TRAP_DEBUG);
        pvh->injection = (pvh->injection & ~INJECT_TYPE) | PRIVILEGED_SOFTWARE_EXCEPTION;
        return (struct exit){.cause = CAUSE_NONE};
    }
    return (struct exit){.cause = CAUSE_EXCEPTION, .vector = vector};
}

static struct exit describe(struct pvh_vcpu *pvh)
{
    /* Any other instruction that exits is one that guests lack. */
    static const u8 causes[KNOWN_REASONS] = {
        [REASON_EXTERNAL_INTERRUPT] = CAUSE_NONE,
        [REASON_TRIPLE_FAULT] = CAUSE_TRIPLE_FAULT,
        [REASON_INTERRUPT_WINDOW] = CAUSE_NONE,
        [REASON_CPUID] = CAUSE_CPUID,
        [REASON_HLT] = CAUSE_HALT,
        [REASON_INVD] = CAUSE_SKIP,
        [REASON_VMCALL] = CAUSE_HYPERCALL,
        [REASON_RDMSR] = CAUSE_READ_MSR,
        [REASON_WRMSR] = CAUSE_WRITE_MSR,
        [REASON_PAUSE] = CAUSE_PAUSE,
        [REASON_VMX_PREEMPTION_TIMER_EXPIRED] = CAUSE_NONE,
        [REASON_WBINVD] = CAUSE_SKIP,
        [REASON_XSETBV] = CAUSE_XSETBV,
    };
    u64 reason = vmread(EXIT_REASON), info = vmread(EXIT_QUALIFICATION);
    unsigned length = vmread(VM_EXIT_INSTRUCTION_LENGTH);

    if (reason == REASON_EXCEPTION_OR_NMI)
        return describe_event(pvh, vmread(VM_EXIT_INTERRUPTION_INFORMATION), info);
    if ((reason & BASIC_EXIT_REASON) == REASON_ENTRY_FAILURE_MACHINE_CHECK)
        return (struct exit){.cause = CAUSE_EXCEPTION, .vector = TRAP_MACHINE_CHECK};
    if (reason == REASON_CONTROL_REGISTER_ACCESS)
        return guard_control_register(pvh, info);
    if (reason == REASON_IO_INSTRUCTION && !(info & IO_STRING_INSTRUCTION))
        return (struct exit){
            .cause = info & IO_DIRECTION_IN ? CAUSE_IN : CAUSE_OUT,
            .length = length,
            .size = IO_SIZE_OF_ACCESS(info),
            .port = IO_PORT_NUMBER(info),
        };
    if (reason == REASON_EPT_VIOLATION)
        return (struct exit){.cause = CAUSE_NESTED_FAULT,
                             .address = vmread(GUEST_PHYSICAL_ADDRESS)};
    if (reason >= COUNT_OF(causes) || reason == REASON_INIT_SIGNAL ||
        reason == REASON_EPT_MISCONFIGURATION)
        return (struct exit){.cause = CAUSE_INVALID_STATE, .code = reason};
    return (struct exit){
        .cause = causes[reason] ? causes[reason] : CAUSE_UNDEFINED,
        .length = length,
        .whole_loop = has_pause_loop_exits,
    };
}

static void write_guest_state(const struct pvh_vcpu *pvh)
{
    const struct registers *r = &pvh->registers;
    u64 primary = vmread(PRIMARY_PROCESSOR_BASED_CONTROLS) & ~PRIMARY_INTERRUPT_WINDOW_EXITING;

    vmwrite(PRIMARY_PROCESSOR_BASED_CONTROLS,
            primary | (pvh->wants_window ? PRIMARY_INTERRUPT_WINDOW_EXITING : 0));
    vmwrite(VM_ENTRY_INTERRUPTION_INFORMATION, pvh->injection);

    /* EFER is written only if it has changed, because under KVM the write slows the entry. */
    if (pvh->efer != pvh->efer_in_vmcs)
        vmwrite(GUEST_IA32_EFER, pvh->efer);
    vmwrite(GUEST_RFLAGS, r->rflags);
    vmwrite(GUEST_RIP, vmread(GUEST_CS_ACCESS_RIGHTS) & ACCESS_RIGHTS_L ? r->rip : (u32)r->rip);
    if (!pvh->in_shadow || pvh->injection)
        vmwrite(GUEST_INTERRUPTIBILITY_STATE, 0);

    /* On Bochs 2.7, no interrupt stops a guest that is entered with IF clear and leaves it so. */
    if (may_be_bochs())
        vmwrite(VMX_PREEMPTION_TIMER_VALUE, r->rflags & FLAG_IF ? UINT32_MAX : millisecond);
}

static void read_guest_state(struct pvh_vcpu *pvh)
{
    pvh->registers.iret = (struct iret_words){
        .rip = vmread(GUEST_RIP),
        .cs = vmread(GUEST_CS_SELECTOR),
        .rflags = vmread(GUEST_RFLAGS),
        .rsp = vmread(GUEST_RSP),
        .ss = vmread(GUEST_SS_SELECTOR),
    };
    pvh->vcpu->thread.mmu.mode =
        vmread(GUEST_SS_ACCESS_RIGHTS) & ACCESS_RIGHTS_DPL ? MODE_USER : MODE_KERNEL;
    pvh->efer = pvh->efer_in_vmcs = vmread(GUEST_IA32_EFER);
    pvh->cr0 = vmread(GUEST_CR0);
    pvh->cr3 = vmread(GUEST_CR3);
    pvh->cr4 = vmread(GUEST_CR4);
    pvh->in_shadow = vmread(GUEST_INTERRUPTIBILITY_STATE) & (BLOCKING_BY_STI | BLOCKING_BY_MOV_SS);

    /* If a nested fault has cut its delivery short, our event goes in again (section 28.2.4). */
    if (pvh->injection && ((vmread(IDT_VECTORING_INFORMATION) ^ pvh->injection) &
                           (INJECT_VALID | INJECT_TYPE | INJECT_VECTOR)))
        pvh->injection = 0;
}

static struct exit run(struct pvh_vcpu *pvh)
{
    write_guest_state(pvh);
    if (!vmx_enter(&pvh->registers, pvh->launched))
        return (struct exit){.cause = CAUSE_INVALID_STATE, .code = vmread(VM_INSTRUCTION_ERROR)};
    pvh->launched = true;
    read_guest_state(pvh);
    return describe(pvh);
}

/* The firmware can lock VT-x off until the next reset. */
static bool is_available(void)
{
    if (!(cpuid(CPUID_FEATURES, 0).ecx & CPUID_1_ECX_VMX))
        return false;

    u64 control = read_msr(IA32_FEATURE_CONTROL);
    return (control & FEATURE_CONTROL_VMX_OUTSIDE_SMX) || !(control & FEATURE_CONTROL_LOCK);
}

/* The order matters, because each of these MSRs exists only if an earlier one says so. */
static bool has_what_we_need(void)
{
    return (read_msr(IA32_VMX_BASIC) & VMX_BASIC_TRUE_CTLS) &&
           allows(IA32_VMX_TRUE_PROCBASED_CTLS, PRIMARY_NEEDED) &&
           allows(IA32_VMX_PROCBASED_CTLS2, SECONDARY_NEEDED) &&
           allows(IA32_VMX_TRUE_EXIT_CTLS, EXIT_NEEDED) &&
           allows(IA32_VMX_TRUE_ENTRY_CTLS, ENTRY_NEEDED) &&
           (read_msr(IA32_VMX_EPT_VPID_CAP) & EPT_NEEDED) == EPT_NEEDED;
}

const struct pvh_backend *vmx_probe(void)
{
    static const struct pvh_backend backend = {
        .leaf_flags = EPT_WRITE_BACK | EPT_IGNORE_PAT,
        .hypercall = {INSTRUCTION_VMCALL},
        .pass_through_msr = pass_through_msr,
        .init_cpu = init_cpu,
        .filters_pauses = filters_pauses,
        .load = load,
        .unload = unload,
        .flush = flush,
        .reset = reset,
        .run = run,
    };

    if (!is_available() || !has_what_we_need())
        return NULL;
    invept_kind = read_msr(IA32_VMX_EPT_VPID_CAP) & EPT_CAP_SINGLE_CONTEXT_INVEPT
                      ? INVEPT_SINGLE_CONTEXT
                      : INVEPT_ALL_CONTEXT;
    has_pause_loop_exits = allows(IA32_VMX_PROCBASED_CTLS2, SECONDARY_PAUSE_LOOP_EXITING);
    return &backend;
}

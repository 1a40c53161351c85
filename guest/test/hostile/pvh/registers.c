/* MSRs, and control and debug registers. A change lasts for one exit, and is then mended. */
#include "guest/test/hostile/pvh/attack.h"
#include "mm/layout.h"

/* A worker can still take a trap, whatever these are. */
#define CR0_HARMLESS (CR0_MP | BIT(2) | CR0_TS | CR0_ET | CR0_NE | CR0_WP | CR0_AM | BIT(30))
#define CR4_HARMLESS (0x7ffUL & ~CR4_PAE)
#define CR4_FATAL    (CR4_SMEP | CR4_SMAP)

static u64 usual_cr0, usual_cr4, usual_efer;

void registers_init(void)
{
    usual_cr0 = read_cr0();
    usual_cr4 = read_cr4() | (cpuid(1, 0).ecx & CPUID_XSAVE ? CR4_OSXSAVE : 0);
    usual_efer = read_msr(MSR_EFER);
}

static void write_cr8(u64 value)
{
    __asm__ volatile("mov %0, %%cr8" : : "r"(value));
}

void mend_registers(void)
{
    write_dr7(0);
    if (read_cr0() != usual_cr0)
        write_cr0(usual_cr0);
    if (read_cr4() != usual_cr4)
        write_cr4(usual_cr4);
    traps_init();
    task_set_stack(spare_stack());
    __asm__ volatile("mov %0, %%ds; mov %0, %%es" : : "r"(GUEST_SS));
    me()->spoiled = false;
}

/* The guest's own; the interfaces'; those that would reach the host; and the bitmaps' edges. */
u32 some_msr(void)
{
    switch (below(5)) {
    case 0:
        return ONE_OF(MSR_EFER + below(5), MSR_FS_BASE + below(4), MSR_SYSENTER_CS + below(3));
    case 1:
        return ONE_OF(MSR_HYPERCALL_PAGE, MSR_KVM_WALL_CLOCK, MSR_KVM_TIME, MSR_EFER);
    case 2:
        return ONE_OF(MSR_APIC_BASE, MSR_PAT, MSR_MTRR_CAP, MSR_MTRR_RANGES + below(18),
                      MSR_TSC_DEADLINE, MSR_X2APIC + below(0x101));
    case 3:
        return ONE_OF(0x10, 0x3a, 0x79, 0x1a0, 0x1d9, 0x2ff, 0x480 + below(18), 0xda0,
                      0xc0010010 + below(16), 0xc0010114 + below(4));
    default:
        return ONE_OF(0, 0x2000, 0xc0000000, 0xc0002000, 0xc0012000, odd_number()) - below(2);
    }
}

/* For the hypervisor to write at. */
static u64 some_physical_address(void)
{
    u64 frame = one_in(4) ? foreign_frame() : mfn_of(page_in_role(ROLE_DATA));

    return frame << PAGE_SHIFT |
           ONE_OF(0, 0, 1, 1 + below(PAGE_SIZE - 1), PAGE_SIZE - 1 - below(40));
}

static u64 value_for(u32 msr)
{
    switch (msr) {
    case MSR_HYPERCALL_PAGE:
    case MSR_KVM_WALL_CLOCK:
    case MSR_KVM_TIME:
        return some_physical_address();
    case MSR_EFER:
        return usual_efer ^ (one_in(8) ? odd_number() : BIT(below(16)));
    case MSR_APIC_BASE:
        return 0xfee00c00 ^ (one_in(2) ? BIT(below(40)) : below(4) << 10);
    case X2APIC_ICR:
        return some_command();
    default:
        return ONE_OF(odd_number(), odd_number(), hypervisor_address());
    }
}

/* So that the processor must save the new state and take it back, perhaps on another CPU. */
static void leave_and_return(void)
{
    if (one_in(16))
        yield();
    else
        note(cpuid(ONE_OF(1, 0xd), 0).ecx);
}

void write_some_msr(void)
{
    u32 msr = some_msr();

    me()->spoiled = true;
    write_msr(msr, value_for(msr));
    leave_and_return();
    note(read_msr(msr));
    if (msr == MSR_EFER)
        write_msr(msr, usual_efer);
}

/* Breakpoints lie on the hypervisor's code and data, and on what it writes for the worker. */
static void write_debug_registers(void)
{
    u64 control = one_in(8) ? odd_number() : (u32)random64();

    debug_write(below(4), ONE_OF(hypervisor_address(), IMAGE_BASE + below(128 * KIB),
                                 (u64)me()->edge + PAGE_SIZE - 8, playground()));
    write_dr6((u32)odd_number());
    write_dr7(control);
}

/* A processor refuses most of these. TCG ends the guest instead. */
void write_wild_register(void)
{
    me()->spoiled = true;
    if (one_in(2))
        write_cr0(usual_cr0 ^ BIT(one_in(2) ? ONE_OF(0, 29, 31) : below(64)));
    else
        write_cr4((usual_cr4 ^ BIT(below(one_in(2) ? 26 : 64))) & ~CR4_FATAL);
    leave_and_return();
}

void write_some_register(void)
{
    me()->spoiled = true;
    switch (below(spares_tcg ? 6 : 8)) {
    case 0:
        write_cr0(usual_cr0 ^ (random64() & CR0_HARMLESS));
        break;
    case 1:
        write_cr4(usual_cr4 ^ (random64() & (CR4_HARMLESS | (usual_cr4 & CR4_OSXSAVE))));
        break;
    case 2:
        write_cr2(odd_number());
        write_cr3(machine_address(kernel_root()) | below(PAGE_SIZE));
        break;
    case 3:
        write_xcr0(ONE_OF(1, 3, 7, 0xe7, 0x207, below(32), odd_number()));
        break;
    case 4:
        write_debug_registers();
        break;
    case 5:
        write_cr8(below(17));
        break;
    default:
        write_wild_register();
    }
    leave_and_return();
}

/* What must be refused, or show nothing of the host, whatever has gone before. */
#include "guest/test/hostile/pvh/attack.h"

#define MUST_TRAP(instruction)                                                                     \
    expect_refusal(TRY(instruction,                                                                \
                       :                                                                           \
                       : "a"(frame), "c"(0)                                                        \
                       : "memory")                                                                 \
                           .vector != TRAP_NONE,                                                   \
                   instruction)

static void use_virtualisation(void)
{
    u64 frame = below(BIT(15)) << PAGE_SHIFT;

    if (one_in(2))
        MUST_TRAP("vmsave");
    else if (one_in(2))
        MUST_TRAP("clgi");
    else
        MUST_TRAP("vmxoff");
}

static void name_outside(void)
{
    u64 frame = foreign_frame();
    struct vcpu_info_request info = {.mfn = frame};
    u32 msr = one_in(2) || !on_kvm() ? MSR_HYPERCALL_PAGE : MSR_KVM_WALL_CLOCK;
    u64 address = frame << PAGE_SHIFT;

    FORBIDDEN(hypercall(HC_VCPU_OP, VCPU_REGISTER_INFO, this_vcpu()->id, &info));
    expect_refusal(TRY("wrmsr",
                       :
                       : "c"(msr), "a"((u32)address), "d"(address >> 32))
                           .vector != TRAP_NONE,
                   "an MSR took an address outside");
}

void overreach(void)
{
    events_disable(); /* an interrupt would pass for a refusal */
    switch (below(7)) {
    case 0:
        FORBIDDEN(hypercall(HC_XEN_VERSION, VERSION_EXTRA, hypervisor_address()));
        break;
    case 1:
        FORBIDDEN(hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, 1, hypervisor_address()));
        break;
    case 2:
        FORBIDDEN(hypercall(HC_XEN_VERSION, VERSION_EXTRA, outside()));
        FORBIDDEN(hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, 1, outside()));
        break;
    case 3:
        name_outside();
        break;
    case 4:
        use_virtualisation();
        break;
    case 5: /* VT-x's switch and revision, and AMD-V's save area */
        expect_refusal(!read_msr(ONE_OF(0x3a, 0x480, 0xc0010117)), "read the host's MSR");
        break;
    default: /* an interrupt controller, a keyboard, a clock and a DMA page register */
        expect_refusal(in8(ONE_OF(0x20, 0x64, 0x71, 0x81)) == 0xff, "read the host's port");
    }
}

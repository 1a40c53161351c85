/* What a PV kernel may switch on and off: ports, bits of CR4, callbacks; and its rarer calls. */
#include "guest/lib/guest.h"

#define CPUID_FSGSBASE BIT(0) /* in ebx of leaf 7 */

static u64 use_ports(u64 unused)
{
    (void)unused;
    return (TRY("cli",
                :)
                .vector == TRAP_NONE) +
           (TRY("out %%al, $0x80",
                :
                : "a"(0))
                .vector == TRAP_NONE);
}

static void test_io_privilege(void)
{
    u32 level = 4;

    CHECK_EQ(hypercall(HC_PHYSDEV_OP, PHYSDEV_SET_IOPL, &level), -E_INVAL);
    CHECK_EQ(hypercall(HC_PHYSDEV_OP, PHYSDEV_SET_IOPL, NULL), -E_FAULT);
    for (level = 0; level <= 3; level++) {
        CHECK_OK(hypercall(HC_PHYSDEV_OP, PHYSDEV_SET_IOPL, &level));
        CHECK_EQ(use_ports(0), level >= 1 ? 2 : 0);
        CHECK_EQ(user_call(use_ports, 0), level == 3 ? 2 : 0);
    }
}

static u64 read_an_msr(u64 unused)
{
    (void)unused;
    return TRY("rdmsr", : : "c"(MSR_EFER) : "rax", "rdx").vector;
}

static i64 read_base(void)
{
    return TRY("rdfsbase %%rax", : : : "rax").vector;
}

/* The bit is the vCPU's own, so it must outlast other guests' turns on the CPU. */
static void test_fsgsbase(void)
{
    u64 usual = read_cr4();

    write_cr4(usual & ~CR4_FSGSBASE);
    sleep_for(MILLISECOND);
    CHECK_EQ(read_base(), TRAP_BAD_OPCODE);
    write_cr4(usual);
    sleep_for(MILLISECOND);
    CHECK_EQ(read_base(), guest_cpuid(7, 0).ebx & CPUID_FSGSBASE ? TRAP_NONE : TRAP_BAD_OPCODE);
    write_cr4(0);
    CHECK_EQ(read_cr4(), CR4_PAE | CR4_MCE | CR4_OSFXSR | CR4_OSXMMEXCPT);
    write_cr4(usual);
}

static void test_debug_aliases(void)
{
    CHECK_OK(hypercall(HC_SET_DEBUGREG, 4, DR6_CLEAR | 1));
    CHECK_EQ(hypercall(HC_GET_DEBUGREG, 6), DR6_CLEAR | 1);
    CHECK_OK(hypercall(HC_SET_DEBUGREG, 5, 0));
    CHECK_EQ(hypercall(HC_GET_DEBUGREG, 5), DR7_CLEAR);
    write_cr4(read_cr4() | CR4_DE);
    CHECK_EQ(hypercall(HC_GET_DEBUGREG, 4), -E_NODEV);
    CHECK_EQ(hypercall(HC_SET_DEBUGREG, 5, 0), -E_NODEV);
    CHECK_EQ(TRY("mov %%dr4, %%rax", : : : "rax").vector, TRAP_BAD_OPCODE);
    write_cr4(read_cr4() & ~CR4_DE);
}

static void test_msrs(void)
{
    static const u32 blank[] = {MSR_MISC_FEATURES, MSR_MCG_CAP, MSR_DEBUGCTL};
    u64 before = read_tsc(), tsc = read_msr(MSR_TSC);

    CHECK(before <= tsc && tsc <= read_tsc());
    for (unsigned i = 0; i < COUNT_OF(blank) && !on_xen(); i++) {
        CHECK_EQ(read_msr(blank[i]), 0);
        CHECK_EQ(TRY("wrmsr", : : "c"(blank[i]), "a"(1), "d"(0)).vector, TRAP_PROTECTION);
    }
}

static void test_callbacks_and_assists(void)
{
    u16 nmi = CALLBACK_NMI, event = CALLBACK_EVENT;

    CHECK_OK(callback_register(CALLBACK_SYSENTER, trap_entry(TRAP_SYSENTER)));
    CHECK_OK(callback_register(CALLBACK_NMI, trap_entry(TRAP_NMI)));
    CHECK_EQ(callback_register(CALLBACK_NMI, NON_CANONICAL), -E_INVAL);
    CHECK_OK(hypercall(HC_CALLBACK_OP, CALLBACK_UNREGISTER, &nmi));
    CHECK_EQ(hypercall(HC_CALLBACK_OP, CALLBACK_UNREGISTER, &event), -E_INVAL);
    for (unsigned which = ASSIST_4GB_SEGMENTS; which <= ASSIST_EXTENDED_CR3; which++)
        CHECK_OK(hypercall(HC_VM_ASSIST, ASSIST_ENABLE, which));
    CHECK_OK(hypercall(HC_OLD_SCHED_OP, SCHED_YIELD));
    CHECK_EQ(hypercall(HC_OLD_SCHED_OP, SCHED_POLL), -E_NOSYS);
    CHECK_EQ(hypercall(HC_OLD_SCHED_OP, SCHED_SHUTDOWN, 100), -E_INVAL);
}

static void test_filling_frames(void)
{
    u8 *from = memset(page_alloc(), 7, PAGE_SIZE), *to = page_alloc();

    CHECK_OK(mmuext(MMUEXT_COPY_PAGE, mfn_of(to), mfn_of(from)));
    CHECK(to[0] == 7 && to[PAGE_SIZE - 1] == 7);
    CHECK_OK(mmuext(MMUEXT_CLEAR_PAGE, mfn_of(from), 0));
    CHECK(!from[0] && !from[PAGE_SIZE - 1]);
    CHECK_REFUSED(mmuext(MMUEXT_CLEAR_PAGE, mfn_of(kernel_root()), 0));
    CHECK_REFUSED(mmuext(MMUEXT_COPY_PAGE, mfn_of(kernel_root()), mfn_of(to)));
    CHECK_REFUSED(mmuext(MMUEXT_COPY_PAGE, mfn_of(to), 0));
    CHECK_OK(hypercall(HC_UPDATE_VA_MAPPING, to, entry_for(to, PTE_DATA), VA_FLUSH_KIND));
}

int guest_main(void)
{
    require_pv();
    test_io_privilege();
    CHECK_EQ(user_call(read_an_msr, 0), TRAP_PROTECTION); /* even at level 3 */
    test_fsgsbase();
    test_debug_aliases();
    test_msrs();
    test_callbacks_and_assists();
    test_filling_frames();
    return 0;
}

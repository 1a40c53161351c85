/* User mode, in 64 and 32 bits: system calls, traps, and what it cannot see or do. */
#include "guest/lib/guest.h"

/* Defines a label for some instructions. Those that fall off the end raise #UD. */
#define CODE(name, bits, instructions)                                                             \
    extern const u8 name[];                                                                        \
    __asm__(".pushsection .text; .code" #bits "\n" #name ": " instructions "\n"                    \
            "ud2; .code64; .popsection")

CODE(calls, 64, "syscall; inc %rax; syscall");
CODE(loads, 64, "mov (%rdi), %rax; syscall");
CODE(reads_flags, 64, "pushfq; pop %rax; syscall");
CODE(breaks, 64, "int3");
CODE(raises_0x80, 64, "int $0x80");
CODE(raises_0x42, 64, "int $0x42");
CODE(raises_page_fault, 64, "int $14");
CODE(adds32, 32,
     "mov $-1, %eax; inc %eax; inc %eax; push %eax; pop %ebx; int $0x80; inc %ebx; int3");
CODE(overflows32, 32, "mov $0x7fffffff, %eax; inc %eax; into");
CODE(calls32, 32, "syscall; inc %eax; syscall");
CODE(enters32, 32, "sysenter");

static struct frame frame64(const u8 *code, u64 argument)
{
    return user_frame((u64(*)(u64))code, argument);
}

static struct frame run(struct frame frame)
{
    user_run(&frame);
    return frame;
}

static void test_system_calls(void)
{
    struct frame start = frame64(calls, SCHED_YIELD);

    start.rax = HC_SCHED_OP;
    start.rbx = start.r15 = start.r8 = 0x0123456789abcdef;
    start.rflags |= FLAG_CF | FLAG_DF;
    struct frame frame = run(start);
    CHECK_EQ(frame.vector, TRAP_SYSCALL);
    CHECK_EQ(frame.rax, HC_SCHED_OP);
    CHECK_EQ(frame.rip, calls + 2);
    CHECK_EQ(frame.rcx, frame.rip);
    CHECK_EQ(frame.rsp, start.rsp);
    CHECK_EQ(frame.rflags, start.rflags);
    CHECK((u16)frame.cs == GUEST_CS64 && (u16)frame.ss == GUEST_SS);
    CHECK(frame.rbx == start.rbx && frame.r15 == start.r15 && frame.r8 == start.r8);

    frame.rax = 41;
    frame = run(frame);
    CHECK(frame.vector == TRAP_SYSCALL && frame.rax == 42);
}

static void test_return_keeps_registers(void)
{
    struct frame frame = frame64(breaks, 0);

    frame.rcx = 0x1111;
    frame.r11 = 0x2222;
    frame = run(frame);
    CHECK(frame.vector == TRAP_BREAKPOINT && frame_from_user(&frame));
    CHECK(frame.rcx == 0x1111 && frame.r11 == 0x2222);
}

static void test_flags_are_forced(void)
{
    struct frame frame = frame64(reads_flags, 0);

    frame.rflags = FLAG_IOPL | BIT(17); /* with virtual-8086 mode */
    frame = run(frame);
    CHECK_EQ(frame.vector, TRAP_SYSCALL);
    CHECK_EQ(frame.rax & (FLAG_IOPL | FLAG_IF), FLAG_IF);
    CHECK_EQ(frame.rflags & FLAG_IF, 0);
}

static void test_address_spaces(void)
{
    u64 *page = page_alloc();

    *page = 42;
    MUST(map(SHARED_AREA, entry_for(page, PTE_DATA | PTE_USER)));
    MUST(map(KERNEL_AREA, entry_for(page, PTE_DATA)));
    CHECK_EQ(run(frame64(loads, (u64)SHARED_AREA)).rax, 42);
    CHECK_EQ(READ_ONCE(*(u64 *)KERNEL_AREA), 42);

    struct frame frame = run(frame64(loads, (u64)KERNEL_AREA));
    CHECK_EQ(frame.vector, TRAP_PAGE_FAULT);
    CHECK_EQ(frame.error, is_pvh() ? FAULT_PRESENT | FAULT_USER : FAULT_USER);
    CHECK_EQ(this_vcpu()->info->cr2, KERNEL_AREA);

    MUST(map(SHARED_AREA, entry_for(page, PTE_DATA | PTE_USER | PTE_NO_EXECUTE)));
    frame = run(frame64(SHARED_AREA, 0));
    CHECK_EQ(frame.error, FAULT_PRESENT | FAULT_USER | FAULT_FETCH);
}

static void test_privilege_of_vector(unsigned vector, const u8 *raises)
{
    MUST(trap_set_flags(vector, 1));
    struct frame frame = run(frame64(raises, 0));
    CHECK_EQ(frame.vector, TRAP_PROTECTION);
    CHECK_EQ(frame.rip, raises);

    MUST(trap_set_flags(vector, 3));
    frame = run(frame64(raises, 0));
    CHECK_EQ(frame.vector, vector);
    CHECK_EQ(frame.rip, raises + 2);
}

static void test_software_interrupts(void)
{
    CHECK_EQ(run(frame64(raises_page_fault, 0)).vector, TRAP_PROTECTION);

    /* Xen leaves 0x80 open to all, and misreads TCG's error code for other vectors. */
    if (on_xen())
        return;
    test_privilege_of_vector(0x80, raises_0x80);
    test_privilege_of_vector(0x42, raises_0x42);
}

static void test_faulting_return(u64 rip, u64 cs, u64 ss)
{
    struct frame frame = frame64((const u8 *)rip, 0);

    frame.cs = cs;
    frame.ss = ss;
    frame.rax = frame.rcx = frame.r11 = 7;
    frame = run(frame);
    CHECK_EQ(frame.vector, TRAP_PROTECTION);
    CHECK_EQ(frame.rip, rip);
    CHECK(frame.rax == 7 && frame.rcx == 7 && frame.r11 == 7);
}

static void test_32_bits(void)
{
    MUST(trap_set_flags(0x80, 3));
    struct frame frame = run(user_frame32(adds32));
    CHECK(frame.vector == 0x80 && frame.rbx == 1);
    CHECK_EQ((u16)frame.cs, GUEST_CS32);
    frame = run(frame);
    CHECK(frame.vector == TRAP_BREAKPOINT && frame.rbx == 2);
    MUST(trap_set_flags(TRAP_OVERFLOW, 3));
    CHECK_EQ(run(user_frame32(overflows32)).vector, TRAP_OVERFLOW);
}

/* Until there is a callback, the instruction is a fault in the guest, and no worse. */
static void test_sysenter(void)
{
    CHECK_EQ(run(user_frame32(enters32)).vector, TRAP_PROTECTION);
    if (is_pvh())
        return;
    MUST(callback_register(CALLBACK_SYSENTER, trap_entry(TRAP_SYSENTER)));
    CHECK_EQ(run(user_frame32(enters32)).vector, TRAP_SYSENTER);
}

/* 32-bit code has SYSCALL on AMD's processors and SYSENTER on Intel's. TCG's Intels have both. */
static void test_32_bit_system_calls(void)
{
    struct cpuid vendor = guest_cpuid(0, 0);
    struct frame frame = run(user_frame32(calls32));

    if (!memcmp(&vendor.ebx, "Genu", 4)) {
        test_sysenter();
        if (!on_tcg() || frame.vector != TRAP_SYSCALL32) {
            CHECK_EQ(frame.vector, TRAP_BAD_OPCODE);
            return;
        }
    }
    CHECK_EQ(frame.vector, TRAP_SYSCALL32);
    CHECK_EQ(frame.rip, calls32 + 2);
    CHECK_EQ((u16)frame.cs, GUEST_CS32);
    frame = run(frame);
    CHECK(frame.vector == TRAP_SYSCALL32 && frame.rax == 1);
}

static bool ticked;

static void tick(u32 port)
{
    (void)port;
    WRITE_ONCE(ticked, true);
}

static u64 wait_for_tick(u64 patience)
{
    for (i64 deadline = now() + (i64)patience; !READ_ONCE(ticked) && now() < deadline;)
        continue;
    return READ_ONCE(ticked);
}

static void test_events_interrupt_user_mode(void)
{
    events_disable();
    timer_start(now() + 10 * MILLISECOND, tick);
    CHECK(user_call(wait_for_tick, 5 * SECOND));
    CHECK(!events_enabled());
    events_enable();
}

int guest_main(void)
{
    test_system_calls();
    test_return_keeps_registers();
    test_address_spaces();
    test_software_interrupts();
    if (!is_pvh()) {
        test_flags_are_forced();
        test_faulting_return(NON_CANONICAL, GUEST_CS64, GUEST_SS);
        test_faulting_return((u64)breaks, 0xe008 | 3, GUEST_SS);
        test_faulting_return((u64)breaks, LDT_SELECTOR(1), GUEST_SS);
        test_faulting_return((u64)breaks, GUEST_CS64, 3);
    }
    test_32_bits();
    test_32_bit_system_calls();
    test_events_interrupt_user_mode();
    return 0;
}

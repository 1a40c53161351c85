/*
 * System calls, page faults, iret and the commonest hypercalls have a short path and a long one,
 * and a guest must not be able to tell which it took. Each trip here is an iret and the callback
 * that follows, compared word by word with what the interface promises. Under
 * xpti=classic, every trip goes the long way.
 */
#include "guest/lib/guest.h"

#define FLAG_VM     BIT(17)
#define STACK_TOP   (KERNEL_AREA + 2 * PAGE_SIZE) /* of two pages */
#define FRAME_PAGES SHARED_AREA                   /* two writable pages, for iret frames */
#define USER_RSP    0x123456789ab8UL              /* never used */
#define KEPT        "rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15"
#define KEPT_COUNT  12
#define UNMAPPED    0x7e50
#define RETURNED    (-1) /* in place of a vector */

enum { KEPT_RDX = 1, KEPT_RSI, KEPT_RDI, KEPT_R10 = 7 };

/* What a callback finds on its stack. */
struct callback_frame {
    u64 rcx, r11, rip, cs, rflags, rsp, ss;
};

/* The assembly below knows this layout. */
struct {
    i64 vector;
    const struct callback_frame *frame;
    u64 rflags, rax, kept[KEPT_COUNT];
} arrival;
u64 departure[KEPT_COUNT], home_stack;

/* Makes an iret with `departure` in the registers, and returns at the next callback. */
void travel(const void *iret_frame);
extern const u8 on_syscall[], on_event[], on_debug[], calls[], steps[], breaks[], on_breakpoint[];
extern const u8 on_page_fault[], faults[], hypercalls[];

__asm__(".pushsection .text\n"
        "travel:\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        "  mov %rsp, home_stack; mov %rdi, %rsp\n"
        "  .set at, 0; .irp r, " KEPT "; mov departure + at, %\\r; .set at, at + 8; .endr\n"
        "  mov $23, %eax; syscall; ud2\n" /* HC_IRET */
        "on_debug:      movq $1, arrival; jmp 1f\n"
        "on_breakpoint: movq $3, arrival; jmp 1f\n"
        "on_page_fault: movq $14, arrival; jmp 1f\n"
        "hypercalls:    syscall; movq $-1, arrival; jmp 1f\n"
        "on_event:      movq $256, arrival; jmp 1f\n"
        "on_syscall:    movq $258, arrival\n"
        "1:mov %rsp, arrival + 8; mov home_stack, %rsp\n"
        "  pushfq; popq arrival + 16; pushq $2; popfq\n"
        "  .set at, 24; .irp r, rax, " KEPT "; mov %\\r, arrival + at; .set at, at + 8; .endr\n"
        "  .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
        "  ret\n"
        "steps:  nop\n"
        "calls:  syscall; ud2\n"
        "faults: movb $0, 0x7e50; ud2\n"
        "breaks: int3; ud2\n"
        ".popsection");
_Static_assert(HC_IRET == 23 && TRAP_EVENT == 256 && TRAP_SYSCALL == 258, "as in the assembly");

static u8 *kernel_stack;
static bool callback_masks;

static void set_kernel_stack(u8 *top)
{
    kernel_stack = top;
    MUST(hypercall(HC_STACK_SWITCH, GUEST_SS, top));
}

static void set_syscall_callback(bool masks)
{
    struct callback_request request = {CALLBACK_SYSCALL, masks ? CALLBACK_MASK_EVENTS : 0,
                                       (u64)on_syscall};

    callback_masks = masks;
    MUST(hypercall(HC_CALLBACK_OP, CALLBACK_REGISTER, &request));
}

static struct iret_frame frame_for(const u8 *code, u64 flags)
{
    return (struct iret_frame){.rax = 0xaaaa0000aaaa,
                               .r11 = 0xbbbb0000bbbb,
                               .rcx = 0xcccc0000cccc,
                               .rip = (u64)code,
                               .cs = GUEST_CS64,
                               .rflags = FLAG_FIXED | flags,
                               .rsp = USER_RSP,
                               .ss = GUEST_SS};
}

/* Returns the event mask as the callback found it. */
static bool make_trip(const struct iret_frame *sent, void *place)
{
    memset(STACK_TOP - 2 * PAGE_SIZE, 0xee, 2 * PAGE_SIZE);
    if (place != sent)
        memcpy(place, sent, sizeof(*sent));
    travel(place);
    WRITE_ONCE(this_vcpu()->info->upcall_pending, 0);

    bool masked = !events_disable();
    CHECK_EQ(arrival.rax, sent->rip == (u64)hypercalls ? 0 : sent->rax);
    CHECK(!memcmp(arrival.kept, departure, sizeof(departure)));
    return masked;
}

static void check_frame(const u8 *stack, struct callback_frame expected)
{
    const struct callback_frame *frame = arrival.frame;

    CHECK_EQ(frame + 1, ROUND_DOWN((u64)stack, 16));
    CHECK_EQ(frame->rcx, expected.rcx);
    CHECK_EQ(frame->r11, expected.r11);
    CHECK_EQ(frame->rip, expected.rip);
    CHECK_EQ(frame->cs, expected.cs);
    CHECK_EQ(frame->rflags & ~FLAG_RF, expected.rflags);
    CHECK_EQ(frame->rsp, expected.rsp);
    CHECK_EQ(frame->ss, expected.ss);
    CHECK_EQ(((const u8 *)frame)[-1], 0xee);
}

static void check_system_call(const struct iret_frame *sent, void *place)
{
    bool masked = make_trip(sent, place), was_masked = !(sent->rflags & FLAG_IF);
    u64 flags = sent->rflags & ~(FLAG_IOPL | FLAG_VM), after = (u64)calls + 2;

    CHECK_EQ(arrival.vector, TRAP_SYSCALL);
    CHECK_EQ(masked, was_masked || callback_masks);
    CHECK_EQ(arrival.rflags, (flags | FLAG_IF) & ~(FLAG_TF | FLAG_DF | FLAG_NT | FLAG_AC));
    check_frame(kernel_stack, (struct callback_frame){after, flags | FLAG_IF, after,
                                                      GUEST_CS64 | (u64)was_masked << 32, flags,
                                                      USER_RSP, GUEST_SS});
}

static void test_flags(void)
{
    static const u64 flags[] = {0,       FLAGS_ARITHMETIC,   FLAG_TF, FLAG_DF, FLAG_AC,
                                FLAG_NT, FLAG_IOPL | FLAG_VM};

    for (unsigned i = 0; i < 2 * COUNT_OF(flags); i++) {
        struct iret_frame sent = frame_for(calls, flags[i / 2] | (i % 2 ? FLAG_IF : 0));
        check_system_call(&sent, &sent);
    }
}

static void test_frames_across_pages(void)
{
    struct iret_frame sent = frame_for(calls, FLAG_IF);

    for (u64 above = 0; above <= sizeof(sent); above += 4) {
        set_kernel_stack(STACK_TOP - PAGE_SIZE + above);
        check_system_call(&sent, FRAME_PAGES + PAGE_SIZE - above);
    }
    set_kernel_stack(STACK_TOP);
    check_system_call(&sent, FRAME_PAGES + 2 * PAGE_SIZE - sizeof(sent));
}

static void test_read_only_iret_frame(void)
{
    struct iret_frame *sent = page_alloc();

    *sent = frame_for(calls, FLAG_IF);
    MUST(page_make_read_only(sent));
    check_system_call(sent, sent);
    page_free(sent);
}

static void test_only_selectors_count(void)
{
    struct iret_frame sent = frame_for(calls, FLAG_IF);

    sent.cs |= ~0xffffUL;
    sent.ss = ~0xffffUL | (GUEST_SS & ~3UL);
    check_system_call(&sent, &sent);
}

/*
 * A trip that ends in a callback other than the system call's, with rcx and r11 as they were sent.
 */
static void check_trap(struct iret_frame sent, i64 vector, const u8 *rip)
{
    bool to_user = (sent.cs & 3) == 3, was_masked = !(sent.rflags & FLAG_IF);

    CHECK(make_trip(&sent, &sent));
    CHECK_EQ(arrival.vector, vector);
    check_frame(to_user ? kernel_stack : (u8 *)sent.rsp,
                (struct callback_frame){sent.rcx, sent.r11, (u64)rip,
                                        sent.cs | (u64)was_masked << 32, sent.rflags, sent.rsp,
                                        GUEST_SS});
}

static struct iret_frame in_mode(struct iret_frame frame, bool user)
{
    if (!user) {
        frame.cs &= ~3UL;
        frame.rsp = (u64)STACK_TOP - 256;
    }
    return frame;
}

static void test_returns(bool user)
{
    u8 *pending = &this_vcpu()->info->upcall_pending;
    u64 unusual = FLAGS_ARITHMETIC | FLAG_DF | FLAG_AC | FLAG_NT;

    check_trap(in_mode(frame_for(breaks, FLAG_IF), user), TRAP_BREAKPOINT, breaks + 1);
    check_trap(in_mode(frame_for(breaks, unusual), user), TRAP_BREAKPOINT, breaks + 1);
    check_trap(in_mode(frame_for(steps, FLAG_TF), user), TRAP_DEBUG, steps + 1);

    WRITE_ONCE(*pending, 1);
    check_trap(in_mode(frame_for(breaks, FLAG_IF), user), TRAP_EVENT, breaks);
    WRITE_ONCE(*pending, 1);
    check_trap(in_mode(frame_for(breaks, 0), user), TRAP_BREAKPOINT, breaks + 1);
}

static void test_return_as_by_sysret(void)
{
    struct iret_frame sent = frame_for(breaks, FLAG_IF | FLAG_CF);

    sent.flags = IRET_FROM_SYSCALL;
    make_trip(&sent, &sent);
    check_frame(kernel_stack, (struct callback_frame){sent.rip, sent.rflags, sent.rip + 1,
                                                      GUEST_CS64, sent.rflags, USER_RSP, GUEST_SS});
}

static void check_page_fault(u64 flags, bool handler_masks)
{
    struct iret_frame sent = frame_for(faults, flags);
    bool masked = make_trip(&sent, &sent), was_masked = !(flags & FLAG_IF);
    const u64 *found = (const u64 *)arrival.frame;
    const u64 expected[] = {sent.rcx,
                            sent.r11,
                            FAULT_USER | FAULT_WRITE,
                            sent.rip,
                            GUEST_CS64 | (u64)was_masked << 32,
                            sent.rflags,
                            USER_RSP,
                            GUEST_SS};

    CHECK_EQ(arrival.vector, TRAP_PAGE_FAULT);
    CHECK_EQ(masked, was_masked || handler_masks);
    CHECK_EQ(arrival.rflags, (sent.rflags | FLAG_IF) & ~(FLAG_TF | FLAG_NT | FLAG_AC));
    CHECK_EQ(this_vcpu()->info->cr2, UNMAPPED);
    CHECK_EQ(found + COUNT_OF(expected), ROUND_DOWN((u64)kernel_stack, 16));
    for (unsigned i = 0; i < COUNT_OF(expected); i++)
        CHECK_EQ(found[i] & ~(expected[i] == sent.rflags ? FLAG_RF : 0), expected[i]);
    CHECK_EQ(((const u8 *)found)[-1], 0xee);
    this_vcpu()->info->cr2 = 0;
}

static void test_page_faults(bool masks)
{
    static const u64 flags[] = {0, FLAGS_ARITHMETIC, FLAG_TF, FLAG_DF, FLAG_AC, FLAG_NT};
    const struct trap_info traps[2] = {
        {TRAP_PAGE_FAULT, masks ? TRAP_MASK_EVENTS : 0, GUEST_CS64, (u64)on_page_fault}};

    MUST(hypercall(HC_SET_TRAP_TABLE, traps));
    for (unsigned i = 0; i < 2 * COUNT_OF(flags); i++)
        check_page_fault(flags[i / 2] | (i % 2 ? FLAG_IF : 0), masks);
    for (u64 above = 0; above <= 80; above += 8) {
        set_kernel_stack(STACK_TOP - PAGE_SIZE + above);
        check_page_fault(FLAG_IF, masks);
    }
    set_kernel_stack(STACK_TOP);
}

/* The call returns plainly, or into the event that is due, or into a debug trap. */
static void check_hypercall(u64 number, u64 a, u64 b)
{
    const u64 flags = FLAGS_ARITHMETIC | FLAG_DF | FLAG_AC | FLAG_NT | FLAG_IF;
    struct iret_frame sent = in_mode(frame_for(hypercalls, flags), false);

    sent.rax = number;
    departure[KEPT_RDI] = a;
    departure[KEPT_RSI] = b;
    departure[KEPT_RDX] = 0;
    departure[KEPT_R10] = DOMID_SELF;
    make_trip(&sent, &sent);
    CHECK_EQ(arrival.vector, RETURNED);
    CHECK_EQ(arrival.rflags, sent.rflags);
    CHECK_EQ(arrival.frame, sent.rsp);

    sent.rflags |= FLAG_TF;
    make_trip(&sent, &sent);
    CHECK_EQ(arrival.vector, TRAP_DEBUG);
    CHECK_EQ(arrival.frame->rflags & ~FLAG_RF, sent.rflags);
}

/* The call itself makes the event due, by writing to the vcpu_info. */
static void test_event_after_a_hypercall(void)
{
    const struct vcpu_info *info = this_vcpu()->info;
    u64 frame = *table_walk(kernel_root(), info, 1) & PTE_FRAME;
    struct mmu_update update = {frame + (u64)info % PAGE_SIZE, 1};
    struct iret_frame sent = in_mode(frame_for(hypercalls, FLAG_IF), false);
    u64 after = (u64)hypercalls + 2;

    sent.rax = HC_MMU_UPDATE;
    departure[KEPT_RDI] = (u64)&update;
    departure[KEPT_RSI] = 1;
    make_trip(&sent, &sent);
    CHECK_EQ(arrival.vector, TRAP_EVENT);
    check_frame((u8 *)sent.rsp, (struct callback_frame){after, sent.rflags, after, sent.cs,
                                                        sent.rflags, sent.rsp, GUEST_SS});
}

static void test_hypercalls(void)
{
    static u64 word;
    struct mmu_update update = {machine_address(&word), 42};
    struct mmuext_op flush = {MMUEXT_INVLPG_LOCAL, (u64)&word, 0};

    check_hypercall(HC_MMU_UPDATE, (u64)&update, 1);
    CHECK_EQ(READ_ONCE(word), 42);
    check_hypercall(HC_MMUEXT_OP, (u64)&flush, 1);
    check_hypercall(HC_STACK_SWITCH, GUEST_SS, (u64)STACK_TOP);
    check_hypercall(HC_SET_SEGMENT_BASE, BASE_FS, 0);
    check_hypercall(HC_FPU_TASKSWITCH, 0, 0); /* These two are not among the commonest. */
    check_hypercall(HC_SCHED_OP, SCHED_YIELD, 0);
    test_event_after_a_hypercall();
}

static void set_up(void)
{
    const struct trap_info traps[3] = {
        {TRAP_DEBUG, TRAP_MASK_EVENTS, GUEST_CS64, (u64)on_debug},
        {TRAP_BREAKPOINT, TRAP_MASK_EVENTS | TRAP_DPL, GUEST_CS64, (u64)on_breakpoint},
    };

    for (u64 i = 0; i < 2; i++) {
        MUST(map(KERNEL_AREA + i * PAGE_SIZE, entry_for(page_alloc(), PTE_DATA)));
        MUST(map(FRAME_PAGES + i * PAGE_SIZE, entry_for(page_alloc(), PTE_DATA)));
    }
    for (u64 i = 0; i < KEPT_COUNT; i++)
        departure[i] = 0x0101010101010101 * (i + 1);
    events_disable();
    MUST(mmuext(MMUEXT_USER_ROOT, mfn_of(user_root()), 0));
    MUST(hypercall(HC_SET_TRAP_TABLE, traps));
    MUST(callback_register(CALLBACK_EVENT, (u64)on_event));
    set_kernel_stack(STACK_TOP);
}

int guest_main(void)
{
    require_pv();
    set_up();
    for (int masks = 0; masks < 2; masks++) {
        set_syscall_callback(masks);
        test_flags();
        test_frames_across_pages();
        test_read_only_iret_frame();
        test_only_selectors_count();
    }
    test_returns(true);
    test_returns(false);
    test_return_as_by_sysret();
    test_page_faults(false);
    test_page_faults(true);
    test_hypercalls();
    return 0;
}

/*
 * Instructions and returns. Each life assembles its snippets once, since an emulator is slow to
 * run code that has just been written. An iret starts a snippet, and a trap ends it.
 */
#include "guest/test/hostile/pv/attack.h"

enum value { ANY, ENTRY, BIT_NUMBER, ROOT, WATCH, MSR, SELECTOR, BASE, FLAGS, LEAF, SMALL };

static const struct form forms[] = {
    /* Stores come first: mov, xchg, or, and, add, cmpxchg, bts, btr, and their groups. */
    {"\x88", ENTRY, MEMORY, 0},
    {"\x89", ENTRY, MEMORY, 0},
    {"\x87", ENTRY, MEMORY, 0},
    {"\x08", ENTRY, MEMORY, 0},
    {"\x09", ENTRY, MEMORY, 0},
    {"\x21", ENTRY, MEMORY, 0},
    {"\x00", ENTRY, MEMORY, 0},
    {"\x0f\xb1", ENTRY, MEMORY, 0},
    {"\x0f\xab", BIT_NUMBER, MEMORY, 0},
    {"\x0f\xb3", BIT_NUMBER, MEMORY, 0},
    {"\x0f\xba", ANY, MEMORY, 1},
    {"\x80", ANY, MEMORY, 1},
    {"\x83", ANY, MEMORY, 1},
    {"\xc6", ANY, MEMORY, 1},
    {"\xc7", ANY, MEMORY, 4},
#define STORES 15
    {"\x0f\x20", ANY, REGISTERS, 0},   /* from CRn */
    {"\x0f\x22", ROOT, REGISTERS, 0},  /* to CRn */
    {"\x0f\x21", ANY, REGISTERS, 0},   /* from DRn */
    {"\x0f\x23", WATCH, REGISTERS, 0}, /* to DRn */
    {"\x0f\x00", ANY, REGISTERS, 0},   /* lldt, ltr, ... */
    {"\x0f\x01", ANY, MEMORY, 0},      /* lgdt, invlpg, ... */
    {"\x0f\x01\xd1", SMALL, BARE, 0},  /* xsetbv */
    {"\x0f\x01\xf8", ANY, BARE, 0},    /* swapgs */
    {"\x0f\x01\xf9", ANY, BARE, 0},    /* rdtscp */
    {"\x0f\x30", MSR, BARE, 0},        /* wrmsr */
    {"\x0f\x31", ANY, BARE, 0},        /* rdtsc */
    {"\x0f\x32", MSR, BARE, 0},        /* rdmsr */
    {"\x0f\x06", ANY, BARE, 0},        /* clts */
    {"\x0f\x09", ANY, BARE, 0},        /* wbinvd */
    {"\x0f\x07", ANY, BARE, 0},        /* sysret */
    {"\x0f\x34", ANY, BARE, 0},        /* sysenter */
    {"\xe4", ANY, BARE, 1},            /* in */
    {"\xed", ANY, BARE, 0},            /* in */
    {"\xe7", ANY, BARE, 1},            /* out */
    {"\xfa\xfb\xf4", ANY, BARE, 0},    /* cli; sti; hlt */
    {"\xcd", ANY, BARE, 1},            /* int n */
    {"\xcd\x80", ANY, BARE, 0},
    {"\xf1", ANY, BARE, 0},                         /* icebp */
    {"\x8e\xde\x8e\xc6", SELECTOR, BARE, 0},        /* to ds and es */
    {"\x8e\xe6\x8e\xee", SELECTOR, BARE, 0},        /* to fs and gs */
    {"\x8e\xd6", SELECTOR, BARE, 0},                /* to ss */
    {"\xf3\x48\x0f\xae\xde", BASE, BARE, 0},        /* wrgsbase */
    {"\xd9\xeb\x9b\x66\x0f\x6e\xc6", ANY, BARE, 0}, /* fldpi; fwait; to xmm0 */
    {EMULATE_PREFIX "\x0f\xa2", LEAF, BARE, 0},
    /* A hypercall or system call: as it is, behind popf, and in the shadow of mov ss. */
    {"\x6a\x11\x58\x31\xff\x0f\x05", ANY, BARE, 0},
    {"\x6a\x11\x58\x31\xff\x56\x9d\x0f\x05", FLAGS, BARE, 0},
    {"\x6a\x11\x58\x31\xff\x8e\xd6\x0f\x05", SELECTOR, BARE, 0},
};

#define CALLS 3 /* at the end of `forms` */

/* Whole pages, so that no data is written beside them. */
static snippet_variants snippets[64] ALIGNED(PAGE_SIZE);
_Static_assert(COUNT_OF(forms) <= COUNT_OF(snippets), "room for every form");

void code_init(void)
{
    assemble_all(snippets, forms, COUNT_OF(forms));
}

static u64 some_value(enum value kind, u64 address)
{
    switch (kind) {
    case ENTRY:
        return some_entry(1) >> (address % 8 * 8);
    case BIT_NUMBER:
        return ONE_OF(below(16), 52, 63);
    case ROOT:
        return some_root() << PAGE_SHIFT | below(PAGE_SIZE);
    case WATCH:
        return debug_value(below(8));
    case MSR:
    case BASE:
        return some_base();
    case SELECTOR:
        return one_in(2) ? GUEST_SS : some_selector();
    case FLAGS:
        return some_flags();
    case LEAF:
        return ONE_OF(0, CPUID_XEN, CPUID_THIMBLE, BIT(31)) + below(one_in(2) ? 3 : 16);
    case SMALL:
        return ONE_OF(below(8), 0xe7, 0x27, 0xe3, odd_number());
    default:
        return odd_number();
    }
}

static struct frame frame_for(unsigned form, u64 address)
{
    enum value kind = forms[form].value;
    u64 value = some_value(kind, address);
    struct frame frame = snippet_frame(snippets[form], value, address);

    frame.cs = GUEST_CS64 & ~3;
    frame.ss = GUEST_SS;
    if (kind == MSR) {
        frame.rcx = ONE_OF(0x10, 0x1b, 0x8b, 0x140, 0x1a0, 0x277, 0x6e0, 0x830,
                           0xc0000080 + below(5), MSR_FS_BASE + below(4), MSR_FS_BASE + below(4));
        frame.rdx = value >> 32;
    } else if (kind == SMALL || kind == LEAF) {
        frame.rcx = frame.rdx = one_in(4) ? below(4) : 0;
    }
    return frame;
}

/* The user root may well not map the snippet. */
static void enter_user_mode(struct frame *frame)
{
    if (!me()->has_user_root && mmuext(MMUEXT_USER_ROOT, some_root() ?: 1, 0))
        MUST(mmuext(MMUEXT_USER_ROOT, mfn_of(user_root()), 0));
    me()->has_user_root = true;
    MUST(hypercall(HC_STACK_SWITCH, GUEST_SS, spare_stack()));
    frame->cs |= 3;
    if (one_in(4))
        frame->rsp = nowhere();
}

void run_instruction(void)
{
    struct frame frame = frame_for(STORES + below(COUNT_OF(forms) - STORES), playground());

    if (one_in(6))
        enter_user_mode(&frame);
    frame_resume(&frame);
}

void write_table(void)
{
    u64 *table = one_in(2) ? window_l1 : (u64 *)pool_page(ROLE_L1);
    u64 address = one_in(4) ? playground() : (u64)&table[slot()];
    struct frame frame = frame_for(below(STORES), address + (one_in(8) ? ONE_OF(4, 6, 7) : 0));

    if (one_in(2) && address == (u64)&table[address % PAGE_SIZE / 8])
        frame.rax = READ_ONCE(*(u64 *)address); /* for cmpxchg */
    frame_resume(&frame);
}

/* A return with something wrong in it, to a snippet that calls the kernel or the hypervisor. */
void make_return(void)
{
    struct frame frame = frame_for(COUNT_OF(forms) - 1 - below(CALLS), 0);

    if (one_in(2))
        frame.cs = (one_in(2) ? GUEST_CS32 : some_selector()) & ~3UL;
    if (one_in(3))
        enter_user_mode(&frame);

    struct iret_frame words = {.flags = one_in(4) ? random64() : 0,
                               .rip = one_in(8) ? nowhere() : frame.rip,
                               .cs = frame.cs | (one_in(8) ? random64() << 16 : 0),
                               .rflags = frame.rflags,
                               .rsp = frame.rsp,
                               .ss = one_in(4) ? some_selector() : frame.ss};

    /* TCG keeps the high half of a 32-bit rip, and then stops for good at a breakpoint. */
    if (words.rip != frame.rip)
        hypercall(HC_SET_DEBUGREG, 7, 0);
    __asm__ volatile("mov %0, %%rsp; syscall"
                     :
                     : "r"(&words), "a"(HC_IRET), "S"(frame.rsi)
                     : "memory");
    __builtin_unreachable();
}

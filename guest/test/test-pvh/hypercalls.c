/* Who may make a hypercall, which ones exist, and how their pointers are followed. */
#include "guest/test/test-pvh/test.h"

#define STUB_SIZE 32

static void test_features(void)
{
    const u32 wanted =
        BIT(FEATURE_TRANSLATED) | BIT(FEATURE_CALLBACK_VECTOR) | BIT(FEATURE_SAFE_CLOCK);
    struct feature_request features = {0};

    CHECK_OK(hypercall(HC_XEN_VERSION, VERSION_FEATURES, &features));
    CHECK_EQ(features.bits & wanted, wanted);
}

static void test_missing_calls(void)
{
    static const u64 numbers[] = {
        HC_SET_TRAP_TABLE,        HC_MMU_UPDATE, HC_SET_GDT,   HC_STACK_SWITCH, HC_SET_DEBUGREG,
        HC_UPDATE_VA_MAPPING,     HC_IRET,       HC_MMUEXT_OP, HC_CALLBACK_OP,  HC_FLUSH_RANGE,
        BIT(32) | HC_XEN_VERSION, ~0UL};
    static struct vcpu_context context;

    for (unsigned i = 0; i < COUNT_OF(numbers); i++) {
        bool in_kvms_range = on_kvm() && numbers[i] < HC_MEMORY_OP;
        CHECK_EQ(hypercall(numbers[i]), in_kvms_range ? -KVM_NOSYS : -E_NOSYS);
    }
    if (!on_kvm())
        CHECK_EQ(kvm_kick(0), -E_NOSYS);
    CHECK_REFUSED(hypercall(HC_VCPU_OP, VCPU_INITIALISE, 1, &context));
    CHECK_REFUSED(hypercall(HC_VCPU_OP, VCPU_UP, 1));
}

static void test_only_rax_changes(void)
{
    register u64 r8 __asm__("r8") = 8, r10 __asm__("r10") = 10, r11 __asm__("r11") = 11;
    u64 rax = HC_SCHED_OP, rbx = 3, rcx = 1, rdx = 2, rsi = 6, rdi = SCHED_YIELD;

    __asm__ volatile(HYPERCALL
                     : "+a"(rax), "+b"(rbx), "+c"(rcx), "+d"(rdx), "+S"(rsi), "+D"(rdi), "+r"(r8),
                       "+r"(r10), "+r"(r11)
                     :
                     : "memory");
    CHECK(rax == 0 && rbx == 3 && rcx == 1 && rdx == 2 && rsi == 6 && rdi == SCHED_YIELD &&
          r8 == 8 && r10 == 10 && r11 == 11);
}

static i64 call_stub(const u8 *page, u64 number, u64 first, u64 second)
{
    return ((i64(*)(u64, u64))(page + number * STUB_SIZE))(first, second);
}

static void test_hypercall_page(void)
{
    u8 *page = page_alloc();

    write_msr(MSR_HYPERCALL_PAGE, machine_address(page));
    CHECK_EQ(call_stub(page, HC_XEN_VERSION, VERSION_NUMBER, 0), XEN_VERSION);
    CHECK_EQ(call_stub(page, HC_VCPU_OP, VCPU_IS_UP, 0), 1);
    CHECK_EQ(call_stub(page, HC_VCPU_OP, VCPU_IS_UP, vcpu_count), -E_NOENT);
}

static u64 ask_version(u64 unused)
{
    (void)unused;
    return hypercall(HC_XEN_VERSION, VERSION_NUMBER);
}

static i64 write_to(const void *pointer)
{
    return hypercall(HC_VCPU_OP, VCPU_GET_RUNSTATE, 0, pointer);
}

/* The request is refused either way, but only once it has been read is the reason -E_INVAL. */
static i64 read_from(const void *pointer)
{
    return hypercall(HC_EVENT_CHANNEL_OP, EVENT_SEND, pointer);
}

static void expect_fault(const void *pointer)
{
    CHECK_EQ(read_from(pointer), -E_FAULT);
    CHECK_EQ(write_to(pointer), -E_FAULT);
}

static void test_bad_pointers(void)
{
    u64 outside = ROUND_UP(start_info->page_count * PAGE_SIZE, 2 * MIB);
    u64 *page = page_alloc();

    expect_fault(NULL);
    expect_fault((void *)RESERVED_START);
    expect_fault((void *)-2L);
    expect_fault((u8 *)page + BIT(48)); /* not canonical, and mapped if cut short */

    MUST(map(KERNEL_AREA, entry_for(page, PTE_PRESENT)));
    CHECK_EQ(read_from(KERNEL_AREA), -E_INVAL);
    CHECK_EQ(write_to(KERNEL_AREA), -E_FAULT);
    expect_fault(KERNEL_AREA + PAGE_SIZE - 2);
    CHECK_EQ(page[1], 0);

    MUST(map(KERNEL_AREA, outside | PTE_DATA));
    expect_fault(KERNEL_AREA);
    MUST(unmap(KERNEL_AREA));
}

/* The processor never uses these entries, so nothing need be flushed. */
static void test_odd_tables(void)
{
    u64 outside = ROUND_UP(start_info->page_count * PAGE_SIZE, 2 * MIB);
    u8 *far = KERNEL_AREA + 512 * GIB;
    struct runstate_info *info = page_alloc();

    for (unsigned level = 2; level <= 3; level++) {
        u64 *entry = table_walk(kernel_root(), far, level);
        u64 size = PAGE_SIZE << 9 * (level - 1), address = machine_address(info);

        info->state = RUN_STATES;
        *entry = ROUND_DOWN(address, size) | PTE_LARGE | PTE_DATA;
        CHECK_OK(write_to(far + address % size));
        CHECK_EQ(info->state, RUN_RUNNING);
        *entry &= ~PTE_WRITABLE;
        CHECK_EQ(write_to(far + address % size), -E_FAULT);
        *entry = outside | PTE_TABLE;
        expect_fault(far);
    }

    /* An upper level can forbid writing too. */
    *table_walk(kernel_root(), far, 3) = 0;
    MUST(map(far, entry_for(info, PTE_DATA)));
    CHECK_OK(write_to(far));
    *table_walk(kernel_root(), far, 4) &= ~PTE_WRITABLE;
    CHECK_EQ(write_to(far), -E_FAULT);
}

static void test_a_pointer_across_pages(void)
{
    u8 *second = page_alloc(), *first = page_alloc();

    MUST(map(KERNEL_AREA, entry_for(first, PTE_DATA)));
    MUST(map(KERNEL_AREA + PAGE_SIZE, entry_for(second, PTE_DATA)));
    memset(KERNEL_AREA + PAGE_SIZE - 8, 0xff, 16);
    CHECK_OK(write_to(KERNEL_AREA + PAGE_SIZE - 8));
    CHECK_EQ(*(u32 *)(first + PAGE_SIZE - 8), RUN_RUNNING);
    CHECK(*(i64 *)second > 0 && *(i64 *)second <= now());
}

static void test_bad_requests(void)
{
    struct place_request place = {DOMID_SELF, 0, PLACE_SHARED_INFO, 0, BIT(52)};
    struct parameter_request parameter = {DOMID_SELF, 1000, 0};

    CHECK_REFUSED(hypercall(HC_MEMORY_OP, MEMORY_PLACE, &place));
    CHECK_EQ(hypercall(HC_MEMORY_OP, 100), on_kvm() ? -KVM_NOSYS : -E_NOSYS);
    CHECK_REFUSED(hypercall(HC_HVM_OP, HVM_GET, &parameter));
    CHECK_REFUSED(hypercall(HC_HVM_OP, HVM_SET, &parameter));
}

void test_hypercalls(void)
{
    test_features();
    test_missing_calls();
    test_only_rax_changes();
    test_hypercall_page();
    CHECK_EQ(user_call(ask_version, 0), -E_PERM);
    test_bad_pointers();
    test_odd_tables();
    test_a_pointer_across_pages();
    test_bad_requests();
}

/* What other kernels use and the library does not: the APIC's page, and more of Xen's calls. */
#include "guest/test/test-pvh/test.h"

enum { UPCALL = 0x61, BY_PAGE = 0x62 };
#define MARK 0x600dcafe

#define REGISTER(msr) (*(volatile u32 *)(KERNEL_AREA + 16UL * ((msr)-MSR_X2APIC)))

static u64 arrivals;

static void test_multicall(void)
{
    struct multicall calls[] = {CALL(HC_XEN_VERSION, VERSION_NUMBER), CALL(HC_MULTICALL, calls, 1),
                                CALL(HC_MMU_UPDATE), CALL(HC_VCPU_OP, VCPU_IS_UP, 0)};

    CHECK_OK(hypercall(HC_MULTICALL, calls, COUNT_OF(calls)));
    CHECK(calls[0].result == XEN_VERSION && calls[1].result == -E_INVAL);
    CHECK(calls[2].result == -E_NOSYS && calls[3].result == 1);
    CHECK_EQ(hypercall(HC_MULTICALL, NULL, 1), -E_FAULT);
}

static void test_msrs_read_back(void)
{
    u64 before = read_tsc(), tsc = read_msr(MSR_TSC);

    CHECK(before <= tsc && tsc <= read_tsc());
    CHECK_EQ(read_msr(MSR_MTRR_DEFAULT), 0x806); /* enabled, and write-back */
    CHECK_EQ(read_msr(MSR_PAT), PAT_AT_RESET);
    write_msr(MSR_PAT, 0x0407050600070106);
    CHECK_EQ(try_write_msr(MSR_PAT, 2), TRAP_PROTECTION);
    CHECK_EQ(read_msr(MSR_PAT), 0x0407050600070106);
}

static void count_and_end_by_page(struct frame *frame)
{
    (void)frame;
    arrivals++;
    REGISTER(X2APIC_EOI) = 0;
}

static void test_the_apics_page(void)
{
    u64 base = read_msr(MSR_APIC_BASE);

    MUST(map(KERNEL_AREA, 0xfed00000 | PTE_DATA)); /* where a PC has a timer chip */
    REGISTER(MSR_X2APIC) = 0;
    CHECK_EQ(REGISTER(MSR_X2APIC), UINT32_MAX);

    MUST(map(KERNEL_AREA, APIC_USUAL_ADDRESS | PTE_DATA));
    trap_handle(BY_PAGE, count_and_end_by_page);
    write_msr(MSR_APIC_BASE, base & ~(APIC_BASE_ENABLE | APIC_BASE_X2APIC));
    write_msr(MSR_APIC_BASE, base & ~APIC_BASE_X2APIC);
    CHECK_EQ(read_msr(MSR_APIC_BASE), 0xfee00900);
    CHECK_EQ(__atomic_exchange_n(&REGISTER(X2APIC_SVR), SVR_ENABLED, __ATOMIC_SEQ_CST), 0);
    for (u64 round = 1; round <= 2; round++) { /* the second needs the first one's EOI */
        REGISTER(X2APIC_ICR) = ICR_FIXED | ICR_SELF | BY_PAGE;
        CHECK(EVENTUALLY(READ_ONCE(arrivals) == round));
    }
    write_msr(MSR_APIC_BASE, base);
    MUST(unmap(KERNEL_AREA));
}

/* Events that come through the APIC keep their vector in service. */
static void take_upcall(struct frame *frame)
{
    (void)frame;
    arrivals += !!(read_msr(X2APIC_ISR + UPCALL / 32) & BIT(UPCALL % 32));
    events_dispatch();
    end_of_interrupt();
}

/* A vCPU cannot go back to the callback, so this comes last. */
void test_upcall_vector(void)
{
    struct upcall_request request = {0, UPCALL};
    u32 port = event_bind_ipi(0, NULL);

    trap_handle(UPCALL, take_upcall);
    CHECK_OK(hypercall(HC_HVM_OP, HVM_SET_UPCALL, &request));
    yield();
    arrivals = 0;
    MUST(event_send(port));
    CHECK_EQ(READ_ONCE(arrivals), 1);
    CHECK(!event_pending(port));
}

/* The same bytes serve in 32- and in 64-bit code: mov %esp, (%rbx); jmp . */
static const u8 note_stack[] = {0x89, 0x23, 0xeb, 0xfe};

/* A vCPU is initialised only once, so each interface tries one of the modes. */
static void test_initialise(void)
{
    enum { RBX = 3, RSP = 4, CODE = 0xc9b, DATA = 0xc93, TASK = 0x8b };
    static u32 noted;
    struct pvh_context context = {
        .mode = CONTEXT_64_BIT,
        .wide = {{[RBX] = (u64)&noted, [RSP] = MARK},
                 (u64)note_stack,
                 0,
                 read_cr0(),
                 read_cr3(),
                 read_cr4(),
                 read_msr(MSR_EFER)},
    };

    if (on_kvm()) /* with bases that are not 0 */
        context = (struct pvh_context){
            .mode = CONTEXT_32_BIT,
            .narrow = {{[RBX] = 0, [RSP] = MARK},
                       .cr0 = CR0_PE,
                       .bases = {machine_address(note_stack), machine_address(&noted)},
                       .limits = {~0U, ~0U, ~0U, ~0U, 0x67},
                       .attributes = {CODE, DATA, DATA, DATA, TASK}},
        };
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_INITIALISE, 1, &context));
    CHECK_EQ(hypercall(HC_VCPU_OP, VCPU_INITIALISE, 1, &context), -E_EXIST);
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_UP, 1));
    CHECK(EVENTUALLY(READ_ONCE(noted) == MARK));
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_DOWN, 1));
}

/* A boot loader puts the shared page beyond the RAM, and the kernel then takes it home. */
static void test_the_shared_page_in_a_hole(void)
{
    u64 hole = ROUND_UP(start_info->page_count, TABLE_ENTRIES) + TABLE_ENTRIES;
    struct place_request request = {DOMID_SELF, 0, PLACE_SHARED_INFO, 0, hole};
    struct shared_info *there = (void *)KERNEL_AREA;

    events_disable();
    CHECK_OK(hypercall(HC_MEMORY_OP, MEMORY_PLACE, &request));
    MUST(map(there, hole << PAGE_SHIFT | PTE_DATA));
    CHECK_EQ(there->wall_seconds, shared_info->wall_seconds);
    there->mask[63] = MARK;
    request.page = mfn_of(shared_info);
    CHECK_OK(hypercall(HC_MEMORY_OP, MEMORY_PLACE, &request));
    CHECK_EQ(shared_info->mask[63], MARK);
    events_enable();
    MUST(unmap(there));
}

void test_what_others_use(void)
{
    test_multicall();
    test_msrs_read_back();
    test_the_apics_page();
    test_the_shared_page_in_a_hole();
    test_initialise();
}

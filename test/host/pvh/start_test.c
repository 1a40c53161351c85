/* Xen's calls that other kernels start with: from 32-bit code, in a list, and for another vCPU. */
#include "kernel/pvh/cr4.h"
#include "kernel/pvh/start.h"
#include "test/host/pvh/machine.h"
#include "test/host/support.h"

#define BUFFER (8 * PAGE_SIZE)

static void start(void)
{
    pvh_machine_start(&pvh_xen);
}

static long call(u64 number, u64 a, u64 b)
{
    struct registers *r = &pvh->registers;
    bool wide = pvh->efer & EFER_LMA;

    *r = (struct registers){.rax = number};
    *(wide ? &r->rdi : &r->rbx) = a;
    *(wide ? &r->rsi : &r->rcx) = b;
    ck_assert(guest_exit((struct exit){.cause = CAUSE_HYPERCALL}));
    return r->rax;
}

START_TEST(the_memory_map_is_asked_for_in_either_width)
{
    u32 *words = (u32 *)(ram + BUFFER);

    pvh->machine->ranges[0] = (struct e820_range){0, GUEST_SIZE, RANGE_RAM};
    pvh->machine->range_count = 1;
    if (_i)
        guest_enter_long_mode();
    words[0] = 5;
    words[_i ? 2 : 1] = BUFFER + 64;
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_MAP, BUFFER), 0);
    ck_assert(words[0] == 1 && words[16 + 2] == GUEST_SIZE && words[16 + 4] == RANGE_RAM);
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_MAP, GUEST_SIZE - 4), -E_FAULT);
    words[0] = DOMID_SELF;
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_CURRENT, BUFFER), GUEST_PAGES);
}
END_TEST

START_TEST(narrow_code_places_the_shared_page_but_gets_no_wide_structure)
{
    *(struct place_request_32 *)(ram + BUFFER) = (struct place_request_32){.page = 9};
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_PLACE, BUFFER), 0);
    ck_assert_ptr_eq(pvh->vcpu->domain->shared_info, ram + 9 * PAGE_SIZE);
    ck_assert_int_eq(call(HC_MULTICALL, BUFFER, 0), -E_NOSYS);
}
END_TEST

START_TEST(a_multicall_answers_each_item_and_does_not_nest)
{
    struct multicall *list = (void *)(ram + BUFFER);

    guest_enter_long_mode();
    list[0] = (struct multicall){HC_MULTICALL, 1, {BUFFER, 1}};
    list[1] = (struct multicall){HC_HVM_OP, 1, {HVM_GET, GUEST_SIZE}};
    list[2] = (struct multicall){HC_VCPU_OP, 1, {VCPU_DOWN, 1}};
    ck_assert_int_eq(call(HC_MULTICALL, BUFFER, 3), 0);
    ck_assert(list[0].result == -E_INVAL && list[1].result == -E_FAULT && list[2].result != 1);
    ck_assert_int_eq(call(HC_MULTICALL, GUEST_SIZE - 8, 1), -E_FAULT);
}
END_TEST

START_TEST(an_upcall_vector_goes_through_the_apic)
{
    struct upcall_request *request = (void *)(ram + BUFFER);

    *request = (struct upcall_request){0, LOWEST_UPCALL_VECTOR - 1};
    ck_assert_int_eq(call(HC_HVM_OP, HVM_SET_UPCALL, BUFFER), -E_INVAL);
    *request = (struct upcall_request){PVH_VCPUS, 0x40};
    ck_assert_int_eq(call(HC_HVM_OP, HVM_SET_UPCALL, BUFFER), -E_NOENT);
    request->vcpu = 0;
    ck_assert_int_eq(call(HC_HVM_OP, HVM_SET_UPCALL, BUFFER), 0);
    pvh->machine->callback_vector = 0x40;
    pvh->vcpu->info->upcall_pending = 1;
    ck_assert_int_eq(pvh_next_interrupt(pvh), 0);

    ck_assert(guest_wrmsr(0x80f, 0x1ff)); /* enables the APIC */
    pvh->registers.rflags = FLAG_IF;
    for (unsigned entries = 0; entries < 2; entries++) { /* in service, it is not withdrawn */
        pvh_offer_interrupt(pvh);
        ck_assert_uint_eq(pvh->injection, INJECT_VALID | 0x40);
    }
    ck_assert_int_eq(pvh_next_interrupt(pvh), 0);
    ck_assert(guest_wrmsr(0x80b, 0)); /* EOI */
    ck_assert_int_eq(pvh_next_interrupt(pvh), 0x40);
}
END_TEST

static const struct pvh_context wide = {
    .mode = CONTEXT_64_BIT,
    .wide = {{[4] = 0x1234}, 0x5678, ~0UL, CR0_PE | CR0_PG | BIT(30), 0, CR4_PAE, EFER_LME},
};
static const struct pvh_context narrow = {
    .narrow = {{[4] = 0x1234}, 0x5678, ~0U, CR0_PE, .bases = {[CONTEXT_SS] = 0x9000}},
};

static long initialise(struct pvh_context context)
{
    *(struct pvh_context *)(ram + BUFFER) = context;
    return pvh_initialise(pvh->vcpu, sibling(1)->vcpu, BUFFER);
}

#define REFUSED(base, change)                                                                      \
    do {                                                                                           \
        struct pvh_context context = (base);                                                       \
        context.change;                                                                            \
        ck_assert_int_eq(initialise(context), -E_INVAL);                                           \
    } while (0)

START_TEST(a_context_gets_no_more_than_a_guest_could_set_itself)
{
    REFUSED(wide, mode = 2);
    REFUSED(wide, wide.cr4 |= CR4_PKE);
    REFUSED(wide, wide.cr4 = 0);
    REFUSED(wide, wide.efer |= BIT(12)); /* SVME */
    REFUSED(wide, wide.efer = 0);
    REFUSED(wide, wide.cr0 = CR0_PE);
    REFUSED(wide, wide.cr3 = GUEST_SIZE);
    REFUSED(wide, wide.rip = BIT(47));
    REFUSED(narrow, narrow.cr0 = 0);
    REFUSED(narrow, narrow.cr4 = CR4_PCIDE);
    REFUSED(narrow, narrow.attributes[CONTEXT_SS] = 0x60); /* ring 3 */
    ck_assert(!sibling(1)->vcpu->initialised && !sibling(1)->start);

    ck_assert_int_eq(initialise(_i ? wide : narrow), 0);
    pvh = sibling(1);
    pvh_reset(pvh, pvh->start);
    ck_assert(pvh->registers.rsp == 0x1234 && pvh->registers.rip == 0x5678);
    ck_assert_uint_eq(pvh->registers.rflags & (FLAG_TF | BIT(17)), 0); /* nor virtual-8086 mode */
    ck_assert_uint_eq(pvh->cr0, CR0_PE | CR0_ET | (_i ? CR0_PG : 0));
    ck_assert_uint_eq(pvh->efer, _i ? EFER_LME | EFER_LMA : 0);
    ck_assert_uint_eq(pvh->first_segments[CONTEXT_SS].base, _i ? 0 : 0x9000);

    pvh_reset(pvh, START_REAL | 0x12);
    ck_assert(pvh->cr0 == CR0_ET && !pvh->cr4 && !pvh->efer && !pvh->registers.rip);
    ck_assert_uint_eq(pvh->first_segments[CONTEXT_CS].base, 0x12000);
}
END_TEST

START_TEST(the_first_state_is_that_of_xens_document)
{
    pvh_start_flat(pvh);
    ck_assert(pvh->cr0 == (CR0_PE | CR0_ET) && !pvh->cr4);
    ck_assert_uint_eq(pvh->first_segments[CONTEXT_TR].limit, 0x67);
    ck_assert_uint_eq(pvh->first_segments[CONTEXT_ES].limit, UINT32_MAX);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_loop_test(tests, the_memory_map_is_asked_for_in_either_width, 0, 2);
    tcase_add_test(tests, narrow_code_places_the_shared_page_but_gets_no_wide_structure);
    tcase_add_test(tests, a_multicall_answers_each_item_and_does_not_nest);
    tcase_add_test(tests, an_upcall_vector_goes_through_the_apic);
    tcase_add_loop_test(tests, a_context_gets_no_more_than_a_guest_could_set_itself, 0, 2);
    tcase_add_test(tests, the_first_state_is_that_of_xens_document);
}

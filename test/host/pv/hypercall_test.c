/* Hypercalls with bad pointers, numbers and lengths. */
#include "kernel/domain/event.h"
#include "test/host/pv/machine.h"

/* A call with one pointer to input, and the size of that input. */
#define POINTER 0x9017UL
static const struct call {
    u64 number, arguments[4];
    size_t size;
} calls[] = {
    {HC_SET_TRAP_TABLE, {POINTER}, sizeof(struct trap_info)},
    {HC_MMU_UPDATE, {POINTER, 1, 0, DOMID_SELF}, sizeof(struct mmu_update)},
    {HC_MMUEXT_OP, {POINTER, 1, 0, DOMID_SELF}, sizeof(struct mmuext_op)},
    {HC_SET_GDT, {POINTER, 1024}, 2 * sizeof(mfn_t)},
    {HC_MULTICALL, {POINTER, 1}, 6 * sizeof(u64)},
    {HC_XEN_VERSION, {VERSION_FEATURES, POINTER}, sizeof(struct feature_request)},
    {HC_CALLBACK_OP, {CALLBACK_REGISTER, POINTER}, sizeof(struct callback_request)},
    {HC_EVENT_CHANNEL_OP, {EVENT_SEND, POINTER}, sizeof(u32)},
    {HC_EVENT_CHANNEL_OP, {EVENT_BIND_VIRQ, POINTER}, sizeof(struct bind_virq_request)},
    {HC_EVENT_CHANNEL_OP, {EVENT_BIND_IPI, POINTER}, sizeof(struct bind_ipi_request)},
    {HC_EVENT_CHANNEL_OP, {EVENT_STATUS, POINTER}, sizeof(struct status_request)},
    {HC_MEMORY_OP, {MEMORY_CURRENT, POINTER}, sizeof(u16)},
    {HC_PHYSDEV_OP, {PHYSDEV_SET_IOPL, POINTER}, sizeof(u32)},
    {HC_VCPU_OP, {VCPU_SET_PERIODIC, 0, POINTER}, sizeof(u64)},
    {HC_SCHED_OP, {SCHED_SHUTDOWN, POINTER}, sizeof(u32)},
    {HC_VCPU_OP, {VCPU_INITIALISE, 1, POINTER}, sizeof(struct vcpu_context)},
    {HC_VCPU_OP, {VCPU_REGISTER_INFO, 0, POINTER}, sizeof(struct vcpu_info_request)},
};

static long call_with(const struct call *call, u64 pointer)
{
    u64 a[4];

    for (unsigned i = 0; i < 4; i++)
        a[i] = call->arguments[i] == POINTER ? pointer : call->arguments[i];
    return guest_call(call->number, a[0], a[1], a[2], a[3]);
}

/* On the host they would fault anyway, so the proof is that no fault was taken. */
START_TEST(pointers_into_the_hypervisor_are_never_followed)
{
    const u64 pointers[] = {RESERVED_START, FRAME_TABLE, WINDOW, RESERVED_END - 1};
    u64 word = 0;

    for (unsigned i = 0; i < COUNT_OF(pointers); i++) {
        for (unsigned call = 0; call < COUNT_OF(calls); call++)
            ck_assert_int_eq(call_with(&calls[call], pointers[i]), -E_FAULT);
        ck_assert_int_eq(guest_call(HC_XEN_VERSION, VERSION_EXTRA, pointers[i], 0, 0), -E_FAULT);
        ck_assert_int_eq(guest_call(HC_MMU_UPDATE, 0, 0, pointers[i], DOMID_SELF), -E_FAULT);
        ck_assert_int_eq(guest_mmuext(MMUEXT_FLUSH_MULTI, 0, pointers[i]), -E_FAULT);
        ck_assert_int_eq(guest_call(HC_COUNTERS, pointers[i], 8, 0, 0), -E_FAULT);
        ck_assert(!pv_copy_out(pointers[i], &word, sizeof(word)));
    }
    ck_assert_uint_eq(guest.faults, 0);
}

START_TEST(pointers_that_run_off_their_memory_or_overflow_fail)
{
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
        const u64 pointers[] = {(u64)guest.end - call->size + 1, (u64)guest.start - 1, NOT_ADDRESS,
                                RESERVED_START - 1, ~0UL};

        for (unsigned i = 0; i < COUNT_OF(pointers); i++) {
            guest.faults = 0;
            ck_assert_int_eq(call_with(call, pointers[i]), -E_FAULT);
            ck_assert_uint_le(guest.faults, 1);
        }
    }
}

START_TEST(input_is_read_once)
{
    guest_count_reads();
    ck_assert_int_ne(call_with(&calls[_i], (u64)guest.start), -E_FAULT);
    guest_stop_counting();
    ck_assert_uint_eq(guest.reads[0], 1);
    for (unsigned offset = 0; offset < GUEST_SIZE; offset++)
        if (guest.reads[offset] > (offset < calls[_i].size))
            ck_abort_msg("offset %u was read %u times", offset, guest.reads[offset]);
}

static long poll_port(u32 port, u32 count)
{
    struct poll_request request = {IN_GUEST(port), count, 0};

    return guest_call(HC_SCHED_OP, SCHED_POLL, IN_GUEST(request), 0, 0);
}

static long event_call(u32 command, u64 argument)
{
    return guest_call(HC_EVENT_CHANNEL_OP, command, argument, 0, 0);
}

START_TEST(ports_are_range_checked)
{
    const u32 ports[] = {0, EVENT_PORTS, BIT(31), UINT32_MAX};

    for (unsigned i = 0; i < COUNT_OF(ports); i++) {
        ck_assert_int_eq(event_call(EVENT_SEND, IN_GUEST(ports[i])), -E_INVAL);
        ck_assert_int_eq(event_call(EVENT_UNMASK, IN_GUEST(ports[i])), ports[i] ? -E_INVAL : 0);
        ck_assert_int_eq(event_call(EVENT_CLOSE, IN_GUEST(ports[i])), -E_INVAL);
        ck_assert_int_eq(poll_port(ports[i], 1), -E_INVAL);
    }
    ck_assert_int_eq(poll_port(1, POLL_MAX_PORTS + 1), -E_INVAL);
    ck_assert_int_eq(poll_port(1, BIT(30) + 1), -E_INVAL);
}

START_TEST(ports_run_out_at_the_last)
{
    struct bind_ipi_request *request = (void *)guest.start;
    unsigned bound = 0;

    while (!event_call(EVENT_BIND_IPI, (u64)request))
        bound++;
    ck_assert_int_eq(event_call(EVENT_BIND_IPI, (u64)request), -E_NOSPC);
    ck_assert_uint_eq(bound, EVENT_PORTS - 1 - CONSOLE_PORT);
    ck_assert_int_eq(event_call(EVENT_SEND, (u64)&request->port), 0);
    ck_assert_uint_eq(domains[0].shared_info->pending[63], BIT(63));
}

START_TEST(vcpu_ids_and_virqs_are_range_checked)
{
    const u32 ids[] = {PV_VCPUS, 256, BIT(31), UINT32_MAX};

    for (unsigned i = 0; i < COUNT_OF(ids); i++) {
        struct bind_virq_request bad_vcpu = {.vcpu = ids[i]}, bad_virq = {.virq = ids[i]};
        struct bind_ipi_request ipi = {.vcpu = ids[i]};

        for (u32 command = VCPU_INITIALISE; command <= VCPU_REGISTER_INFO; command++)
            ck_assert_int_eq(guest_call(HC_VCPU_OP, command, ids[i], 0, 0), -E_NOENT);
        ck_assert_int_eq(event_call(EVENT_BIND_VIRQ, IN_GUEST(bad_vcpu)), -E_NOENT);
        ck_assert_int_eq(event_call(EVENT_BIND_VIRQ, IN_GUEST(bad_virq)), -E_INVAL);
        ck_assert_int_eq(event_call(EVENT_BIND_IPI, IN_GUEST(ipi)), -E_NOENT);
    }
}

START_TEST(a_bitmap_of_vcpus_is_cut_to_the_domain)
{
    u64 flushes = pv->vcpu->thread.count.full_flushes;

    guest.end[-1] = 0xff;
    ck_assert_int_eq(guest_mmuext(MMUEXT_FLUSH_MULTI, 0, (u64)guest.end - 1), 0);
    ck_assert_uint_eq(pv->vcpu->thread.count.full_flushes, flushes + 1);
}

START_TEST(a_multicall_takes_no_iret_and_no_multicall)
{
    struct iret_frame to_user = {.rip = 0x1234, .cs = GUEST_CS64, .ss = GUEST_SS};
    struct multicall inner = {HC_STACK_SWITCH, 0, {0, 0x5678}};
    struct multicall batch[] = {
        {HC_IRET, 0, {0}}, {HC_MULTICALL, 0, {IN_GUEST(inner), 1}}, {HC_XEN_VERSION, 0, {0}}};
    const struct multicall *results = (void *)IN_GUEST(batch);

    pv->registers.rsp = IN_GUEST(to_user);
    ck_assert_int_eq(guest_call(HC_MULTICALL, (u64)results, COUNT_OF(batch), 0, 0), 0);
    ck_assert_int_eq(results[0].result, -E_INVAL);
    ck_assert_int_eq(results[1].result, -E_INVAL);
    ck_assert_int_eq(results[2].result, XEN_VERSION);
    ck_assert(!pv_in_user_mode(pv) && pv->registers.rip == GUEST_RIP);
    ck_assert_uint_eq(pv->kernel_sp, (u64)guest.end);
}

START_TEST(high_bits_cannot_disguise_a_nested_multicall)
{
    struct multicall inner = {HC_STACK_SWITCH, 0, {0, 0x5678}};
    struct multicall outer = {BIT(32) | HC_MULTICALL, 0, {IN_GUEST(inner), 1}};
    const struct multicall *result = (void *)IN_GUEST(outer);

    ck_assert_int_eq(guest_call(HC_MULTICALL, (u64)result, 1, 0, 0), 0);
    ck_assert_int_lt(result->result, 0);
    ck_assert_uint_eq(pv->kernel_sp, (u64)guest.end);
}

static unsigned preemption_points;

static void end_domain_at_third_point(void)
{
    if (++preemption_points == 3)
        domain_end(domains, ENDING_STOPPED);
}

/* Each list fills the guest's memory; whoever reads past that without a break takes a fault. */
START_TEST(endless_batches_can_be_preempted_and_stopped)
{
    const struct mmu_update update = {pte_make(guest_frame(PAGE_L1), 0), 0};
    const struct mmuext_op op = {MMUEXT_INVLPG_LOCAL, 0, 0};
    const struct multicall call = {HC_XEN_VERSION, 0, {0}};
    const struct trap_info trap = {.address = TRAP_ENTRY};
    const struct {
        u64 number;
        const void *item;
        size_t size;
    } batches[] = {{HC_MMU_UPDATE, &update, sizeof(update)},
                   {HC_MMUEXT_OP, &op, sizeof(op)},
                   {HC_MULTICALL, &call, sizeof(call)},
                   {HC_SET_TRAP_TABLE, &trap, sizeof(trap)}};

    for (unsigned i = 0; i < GUEST_SIZE / batches[_i].size; i++)
        guest_put(batches[_i].item, batches[_i].size);
    machine.preempt = end_domain_at_third_point;
    guest_call(batches[_i].number, (u64)guest.start, UINT32_MAX, 0, DOMID_SELF);
    ck_assert_uint_eq(preemption_points, 3);
    ck_assert_uint_eq(guest.faults, 0);
}

START_TEST(a_batch_stops_at_its_first_error_and_says_where)
{
    const pte_t *l1 = window_of(guest_frame(PAGE_L1));
    u64 at = pte_make(guest_frame(PAGE_L1), 0), good = pte_make(guest_frame(PAGE_FREE), PTE_TABLE);
    struct mmu_update batch[] = {{at, good}, {at + 8, PTE_PRESENT}, {at + 16, good}};
    const u32 *done = (void *)IN_GUEST((u32){9});

    ck_assert_int_eq(guest_call(HC_MMU_UPDATE, IN_GUEST(batch), 3, (u64)done, DOMID_SELF), -E_PERM);
    ck_assert(*done == 1 && l1[0] && !l1[1] && !l1[2]);
}

START_TEST(other_domains_cannot_be_named)
{
    mfn_t foreign = domain_frame(&domains[1], PAGE_FREE);
    struct mmu_update m2p = {pte_make(foreign, MMU_WRITE_M2P), 99};

    for (u64 id = 0; id <= domain_count; id++) {
        ck_assert_int_eq(guest_call(HC_MMU_UPDATE, 0, 0, 0, id), -E_SRCH);
        ck_assert_int_eq(guest_call(HC_MMUEXT_OP, 0, 0, 0, id), -E_SRCH);
    }
    ck_assert_int_eq(guest_call(HC_MMU_UPDATE, IN_GUEST(m2p), 1, 0, DOMID_SELF), -E_PERM);
    ck_assert_uint_eq(fake_m2p[foreign], PAGE_FREE);
    ck_assert_int_eq(guest_call(HC_UPDATE_VA_MAPPING, 0, pte_make(foreign, PTE_PRESENT), 0, 0),
                     -E_PERM);
}

START_TEST(exchange_grants_fifo_events_and_superpages_do_not_exist)
{
    enum { MEMORY_EXCHANGE = 11, HC_GRANTS = 20, HC_FOREIGN_MAPPING = 22, FIFO_INIT = 11 };
    enum { MARK_SUPERPAGE = 19 };
    u64 zeros = (u64)guest.start + PAGE_SIZE;

    ck_assert_int_eq(guest_call(HC_MEMORY_OP, MEMORY_EXCHANGE, zeros, 0, 0), -E_NOSYS);
    ck_assert_int_eq(guest_call(HC_GRANTS, 0, zeros, 1, 0), -E_NOSYS);
    ck_assert_int_eq(guest_call(HC_FOREIGN_MAPPING, 0, 0, 0, 2), -E_NOSYS);
    ck_assert_int_eq(event_call(FIFO_INIT, zeros), -E_NOSYS);
    ck_assert_int_eq(guest_mmuext(MARK_SUPERPAGE, guest_frame(0), 0), -E_NOSYS);
}

static long pin_as_table(u64 page)
{
    return guest_mmuext(MMUEXT_PIN_L1, guest_frame(page), 0);
}

static long set_gdt(u64 first, u64 second, u64 entries)
{
    mfn_t frames[GDT_FRAMES] = {guest_frame(first), guest_frame(second)};

    return guest_call(HC_SET_GDT, IN_GUEST(frames), entries, 0, 0);
}

static long map_read_only(u64 address, u64 page)
{
    return guest_call(HC_UPDATE_VA_MAPPING, address, pte_make(guest_frame(page), PTE_PRESENT), 0,
                      0);
}

START_TEST(the_gdt_and_the_ldt_hold_their_frames)
{
    ck_assert_int_eq(set_gdt(PAGE_FREE, PAGE_FREE + 1, 513), 0);
    ck_assert_int_eq(map_read_only(0, PAGE_FREE), 0);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, 0, 1), 0);
    ck_assert_int_eq(pin_as_table(PAGE_FREE + 1), -E_BUSY);
    ck_assert_int_eq(set_gdt(0, 0, 0), 0);
    ck_assert_int_eq(pin_as_table(PAGE_FREE + 1), 0);
    ck_assert_int_eq(pin_as_table(PAGE_FREE), -E_BUSY);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, 0, 0), 0);
    ck_assert_int_eq(pin_as_table(PAGE_FREE), 0);
}

START_TEST(descriptor_tables_keep_to_their_limits)
{
    ck_assert_int_eq(set_gdt(PAGE_FREE, PAGE_FREE, GUEST_GDT_ENTRIES + 1), -E_INVAL);
    ck_assert_int_eq(set_gdt(PAGE_FREE, PAGE_L1, 513), -E_BUSY);
    for (u64 page = 0; page <= LDT_FRAMES; page++)
        ck_assert_int_eq(map_read_only(page * PAGE_SIZE, PAGE_FREE), 0);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, 0, GUEST_LDT_ENTRIES + 1), -E_INVAL);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, LDT_FRAMES * PAGE_SIZE, 513), -E_INVAL);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, 8, 1), -E_INVAL);
    ck_assert_int_eq(guest_mmuext(MMUEXT_SET_LDT, VCPU_GDT(0), 1), -E_INVAL);
    ck_assert_uint_eq(hw_frames[guest_frame(PAGE_FREE)].users, 0);
}

START_TEST(a_replaced_gdt_leaves_the_tlb)
{
    ck_assert_int_eq(set_gdt(PAGE_FREE, 0, 1), 0);
    machine_speculate(here, VCPU_GDT(0));
    ck_assert_uint_eq(tlb_cache_lookup(&here->cache, VCPU_GDT(0))->frame, guest_frame(PAGE_FREE));
    ck_assert_int_eq(set_gdt(0, 0, 0), 0);
    ck_assert_ptr_null(tlb_cache_lookup(&here->cache, VCPU_GDT(0)));
}

/* Runs that go up, go down and break off, in a batch that ends well or in an error. */
START_TEST(every_page_flush_of_a_batch_is_done_by_its_return)
{
    const u64 pages[] = {4, 5, 6, 3, 9, 8, 8, 0};
    struct mmuext_op ops[COUNT_OF(pages) + 1] = {[COUNT_OF(pages)] = {MMUEXT_UNPIN, 0, 0}};

    domains[0].space.flush_policy.rule = FLUSH_RANGE;
    for (unsigned i = 0; i < COUNT_OF(pages); i++) {
        ops[i] = (struct mmuext_op){MMUEXT_INVLPG_LOCAL, pages[i] * PAGE_SIZE + i, 0};
        ck_assert_int_eq(map_read_only(ops[i].target, PAGE_FREE), 0);
        machine_speculate(here, ops[i].target);
        ck_assert_ptr_nonnull(tlb_cache_lookup(&here->cache, ops[i].target));
    }
    ck_assert_int_eq(guest_call(HC_MMUEXT_OP, IN_GUEST(ops), COUNT_OF(pages) + _i, 0, DOMID_SELF),
                     _i ? -E_INVAL : 0);
    for (unsigned i = 0; i < COUNT_OF(pages); i++)
        ck_assert_ptr_null(tlb_cache_lookup(&here->cache, ops[i].target));
}

static long short_call(long (*call)(struct pv_vcpu *), u64 list, u64 count, u64 done, u64 domain)
{
    pv->registers.rdi = list;
    pv->registers.rsi = count;
    pv->registers.rdx = done;
    pv->registers.r10 = domain;
    return call(pv);
}

START_TEST(the_short_calls_answer_as_the_long_ones_do)
{
    u64 l1 = pte_make(guest_frame(PAGE_L1), 0),
        page = pte_make(guest_frame(PAGE_FREE), PTE_PRESENT);
    const u64 requests[][2][3] = {
        {{l1, page}, {MMUEXT_INVLPG_LOCAL, PAGE_SIZE}},
        {{l1 + MMU_WRITE_KEEP_AD, page}, {MMUEXT_INVLPG_LOCAL | BIT(32), NOT_ADDRESS}},
        {{l1 + 3, page}, {MMUEXT_UNPIN, guest_frame(PAGE_FREE)}},
        {{l1 + 4, page}, {MMUEXT_FLUSH_LOCAL}},
        {{l1, l1 | PTE_TABLE}, {MMUEXT_INVLPG_LOCAL + BIT(8)}},
    };
    const u64 *request = requests[_i / 2][_i % 2];
    u64 number = _i % 2 ? HC_MMUEXT_OP : HC_MMU_UPDATE, size = _i % 2 ? 24 : 16;
    u64 cut_short = (u64)memcpy(guest.end - size + 8, request, size - 8);
    const u64 lists[] = {guest_put(request, size), cut_short, WINDOW, NOT_ADDRESS};

    for (const u64 *list = lists; list < lists + COUNT_OF(lists); list++) {
        for (unsigned odd = 0; odd < 5; odd++) {
            u64 count = odd == 1 ? 0 : odd == 2 ? BIT(32) + 1 : 1, done = odd == 3 ? WINDOW : 0;
            u64 domain = odd == 4 ? 0 : DOMID_SELF;

            ck_assert_int_eq(short_call(_i % 2 ? pv_short_mmuext_op : pv_short_mmu_update, *list,
                                        count, done, domain),
                             guest_call(number, *list, count, done, domain));
            ck_assert(!domains[0].lock.holder && !pv->flush_vcpus);
        }
    }
}

START_TEST(the_short_calls_update_and_flush)
{
    struct mmu_update update = {pte_make(guest_frame(PAGE_L1), 0),
                                pte_make(guest_frame(PAGE_FREE), PTE_PRESENT)};
    struct mmuext_op flush = {MMUEXT_INVLPG_LOCAL, 5, 0};

    domains[0].space.flush_policy.rule = _i ? FLUSH_FULL : FLUSH_AUTO;
    ck_assert_int_eq(short_call(pv_short_mmu_update, IN_GUEST(update), 1, 0, DOMID_SELF), 0);
    machine_speculate(here, 0);
    ck_assert_uint_eq(tlb_cache_lookup(&here->cache, 0)->frame, guest_frame(PAGE_FREE));
    ck_assert_int_eq(short_call(pv_short_mmuext_op, IN_GUEST(flush), 1, 0, DOMID_SELF), 0);
    ck_assert_ptr_null(tlb_cache_lookup(&here->cache, 0));
    ck_assert_uint_eq(pv->vcpu->thread.count.page_flushes, !_i);
}

/* Its roots' PCIDs are all out of date then, and not just the loaded one. */
START_TEST(a_replaced_gdt_ticks_the_clock)
{
    u64 before = domains[0].space.clock;

    ck_assert_int_eq(set_gdt(PAGE_FREE, 0, 1), 0);
    ck_assert_uint_gt(domains[0].space.clock, before);
}

static long move_info(u64 page, u32 offset)
{
    struct vcpu_info_request request = {guest_frame(page), offset, 0};

    return guest_call(HC_VCPU_OP, VCPU_REGISTER_INFO, 0, IN_GUEST(request), 0);
}

START_TEST(vcpu_info_holds_its_frame_and_fits_in_it)
{
    ck_assert_int_eq(move_info(PAGE_L1, 0), -E_BUSY);
    ck_assert_int_eq(move_info(PAGE_FREE, PAGE_SIZE - 56), -E_INVAL);
    ck_assert_int_eq(move_info(PAGE_FREE, -8), -E_INVAL);
    ck_assert_int_eq(move_info(PAGE_FREE, PAGE_SIZE - 64), 0);
    ck_assert_int_eq(pin_as_table(PAGE_FREE), -E_BUSY);
    ck_assert_int_eq(guest_mmuext(MMUEXT_PIN_L1, window_mfn(domains[0].shared_info), 0), -E_BUSY);
}

START_TEST(teardown_leaves_every_count_zero)
{
    struct vcpu_context *context = guest_context();
    mfn_t first = guest_frame(0);

    context->gdt_frames[0] = guest_frame(PAGE_FREE);
    context->gdt_entries = context->ldt_entries = 1;
    ck_assert_int_eq(map_read_only(0, PAGE_FREE + 1), 0);
    ck_assert_int_eq(guest_call(HC_VCPU_OP, VCPU_INITIALISE, 1, (u64)context, 0), 0);
    ck_assert_int_eq(move_info(PAGE_FREE + 2, 0), 0);
    ck_assert_int_eq(pin_as_table(PAGE_L1), 0);
    pv_mmu(pv)->tlb = NULL;
    domain_destroy(domains);
    for (mfn_t mfn = first; mfn < first + CHUNK_FRAMES; mfn++)
        ck_assert(!hw_frames[mfn].users && !hw_frames[mfn].pinned && !hw_frames[mfn].owner);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, pv_machine_start, pv_machine_finish);
    tcase_add_test(tests, pointers_into_the_hypervisor_are_never_followed);
    tcase_add_test(tests, pointers_that_run_off_their_memory_or_overflow_fail);
    tcase_add_loop_test(tests, input_is_read_once, 0, COUNT_OF(calls));
    tcase_add_test(tests, ports_are_range_checked);
    tcase_add_test(tests, ports_run_out_at_the_last);
    tcase_add_test(tests, vcpu_ids_and_virqs_are_range_checked);
    tcase_add_test(tests, a_bitmap_of_vcpus_is_cut_to_the_domain);
    tcase_add_test(tests, a_multicall_takes_no_iret_and_no_multicall);
    tcase_add_test(tests, high_bits_cannot_disguise_a_nested_multicall);
    tcase_add_loop_test(tests, endless_batches_can_be_preempted_and_stopped, 0, 4);
    tcase_add_test(tests, a_batch_stops_at_its_first_error_and_says_where);
    tcase_add_test(tests, other_domains_cannot_be_named);
    tcase_add_test(tests, exchange_grants_fifo_events_and_superpages_do_not_exist);
    tcase_add_test(tests, the_gdt_and_the_ldt_hold_their_frames);
    tcase_add_test(tests, descriptor_tables_keep_to_their_limits);
    tcase_add_test(tests, a_replaced_gdt_leaves_the_tlb);
    tcase_add_loop_test(tests, every_page_flush_of_a_batch_is_done_by_its_return, 0, 2);
    tcase_add_loop_test(tests, the_short_calls_answer_as_the_long_ones_do, 0, 10);
    tcase_add_loop_test(tests, the_short_calls_update_and_flush, 0, 2);
    tcase_add_test(tests, a_replaced_gdt_ticks_the_clock);
    tcase_add_test(tests, vcpu_info_holds_its_frame_and_fits_in_it);
    tcase_add_test(tests, teardown_leaves_every_count_zero);
}

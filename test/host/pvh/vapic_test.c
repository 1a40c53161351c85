/* The local APIC, through its MSRs. The numbers are from Intel SDM volume 3, section 11.12. */
#include "kernel/pvh/vapic.h"
#include "test/host/pvh/machine.h"
#include "test/host/support.h"

enum {
    ID = 0x802,
    VERSION = 0x803,
    TPR = 0x808,
    EOI = 0x80b,
    LDR = 0x80d,
    SVR = 0x80f,
    ISR = 0x810,
    IRR = 0x820,
    ICR = 0x830,
    LVT_TIMER = 0x832,
    SELF_IPI = 0x83f,
};
enum { NMI = 0x400, INIT = 0x4500, INIT_DEASSERT = 0x8500, START_UP = 0x600, LOGICAL = 0x800 };
enum { TO_SELF = 0x40000, TO_ALL = 0x80000, TO_OTHERS = 0xc0000 };
#define TO(destination) ((u64)(destination) << 32)
#define ALL             (BIT(PVH_VCPUS) - 1)

#define WRITE(msr, value) ck_assert(guest_wrmsr(msr, value))

static void start(void)
{
    pvh_machine_start(&pvh_xen);
    for (unsigned id = 0; id < PVH_VCPUS; id++)
        ck_assert(pvh_apic_write(sibling(id), SVR - MSR_X2APIC, 0x1ff));
    pvh->registers.rflags = FLAG_IF;
}

/* Enters the guest. Gives the vector that it takes, or 0. */
static u8 enter(void)
{
    pvh->injection = 0;
    pvh_offer_interrupt(pvh);
    return pvh->injection;
}

START_TEST(it_knows_its_ids_and_they_cannot_be_written)
{
    pvh = sibling(17);
    ck_assert(!guest_wrmsr(ID, 0) && !guest_wrmsr(LDR, 0));
    ck_assert(!guest_wrmsr(ISR, 1) && !guest_wrmsr(IRR + 7, 1));
    ck_assert_uint_eq(guest_rdmsr(ID), 17);
    ck_assert_uint_eq(guest_rdmsr(LDR), 0x10002);
    ck_assert_uint_eq(guest_rdmsr(VERSION), 0x50014);
}
END_TEST

START_TEST(only_a_higher_class_interrupts_a_handler)
{
    WRITE(SELF_IPI, 0x41);
    ck_assert_uint_eq(guest_rdmsr(IRR + 2), BIT(1));
    ck_assert_int_eq(enter(), 0x41);
    ck_assert_uint_eq(guest_rdmsr(ISR + 2), BIT(1));
    WRITE(SELF_IPI, 0x4f);
    ck_assert_int_eq(enter(), 0);
    WRITE(SELF_IPI, 0xff);
    ck_assert_int_eq(enter(), 0xff);
    WRITE(EOI, 0);
    ck_assert_int_eq(enter(), 0);
    WRITE(EOI, 0);
    ck_assert_int_eq(enter(), 0x4f);
}
END_TEST

START_TEST(the_task_priority_and_the_enable_bit_hold_interrupts_back)
{
    WRITE(SELF_IPI, 0x5f);
    WRITE(TPR, 0x50);
    ck_assert_int_eq(enter(), 0);
    WRITE(TPR, 0x4f);
    WRITE(SVR, 0xff);
    ck_assert_int_eq(enter(), 0);
    WRITE(SVR, 0x1ff);
    ck_assert_int_eq(enter(), 0x5f);
}
END_TEST

START_TEST(a_guest_that_cannot_take_an_interrupt_gets_a_window)
{
    WRITE(SELF_IPI, 0x30);
    pvh->in_shadow = true;
    ck_assert(!enter() && pvh->wants_window);
    pvh->in_shadow = false;
    pvh->registers.rflags = 0;
    ck_assert(!enter() && pvh->wants_window);
    pvh->registers.rflags = FLAG_IF;
    pvh->injection = RAISED(TRAP_BAD_OPCODE);
    pvh_offer_interrupt(pvh);
    ck_assert(pvh->injection == RAISED(TRAP_BAD_OPCODE) && pvh->wants_window);
    ck_assert(enter() == 0x30 && !pvh->wants_window);
}
END_TEST

START_TEST(xens_callback_needs_no_eoi_and_lets_the_apic_go_first)
{
    pvh->machine->callback_vector = 0xf3;
    pvh->vcpu->info->upcall_pending = 1;
    ck_assert_int_eq(enter(), 0xf3);
    ck_assert(pvh_apic_write(pvh, SELF_IPI - MSR_X2APIC, 0x30));
    pvh_offer_interrupt(pvh);
    ck_assert_uint_eq(pvh->injection, INJECT_VALID | 0x30);
    ck_assert_int_eq(enter(), 0xf3);
}
END_TEST

static const struct {
    u64 command, targets;
} ipis[] = {
    {TO(3), BIT(3)},
    {TO(PVH_VCPUS), 0},
    {TO(UINT32_MAX), ALL},
    {TO(0x00006) | LOGICAL, BIT(1) | BIT(2)},
    {TO(0x1fffe) | LOGICAL, BIT(17)},
    {TO(3) | TO_SELF, BIT(0)},
    {TO(3) | TO_ALL, ALL},
    {TO(3) | TO_OTHERS, ALL & ~BIT(0)},
    {TO(3) | NMI, 0},
};

START_TEST(an_ipi_reaches_and_wakes_just_its_targets)
{
    WRITE(ICR, ipis[_i].command | 0x77);
    for (unsigned id = 0; id < PVH_VCPUS; id++)
        ck_assert_int_eq(pvh_apic_next(sibling(id)), ipis[_i].targets & BIT(id) ? 0x77 : 0);
    ck_assert_uint_eq(fake.woken, ipis[_i].targets & ~BIT(0));
}
END_TEST

START_TEST(only_a_vcpu_that_is_down_heeds_a_start_up_ipi)
{
    struct pvh_vcpu *other = sibling(1);

    WRITE(ICR, TO(1) | START_UP | 0x9a);
    WRITE(ICR, TO(1) | INIT_DEASSERT);
    WRITE(ICR, TO(1) | START_UP | 0x11);
    ck_assert(other->start == START_REAL + 0x9a && !other->vcpu->requests);
    WRITE(ICR, TO(1) | INIT);
    ck_assert_uint_eq(other->vcpu->requests, REQUEST_DOWN);
    WRITE(ICR, TO(1) | START_UP | 0x11);
    ck_assert(other->start == START_REAL + 0x11 && !other->vcpu->requests);
    ck_assert_int_eq(pvh->vcpu->domain->ending, ENDING_NONE);
    WRITE(ICR, TO_ALL | INIT);
    ck_assert_int_eq(pvh->vcpu->domain->ending, ENDING_POWEROFF);
}
END_TEST

START_TEST(the_timer_fires_once_at_its_deadline_unless_masked)
{
    WRITE(MSR_TSC_DEADLINE, 500);
    fake.tsc = 500;
    ck_assert_int_eq(enter(), 0);

    WRITE(LVT_TIMER, 0x400ec);
    WRITE(MSR_TSC_DEADLINE, 1000);
    ck_assert_int_eq(pvh->vcpu->apic_timer.deadline, 1001);
    fake.tsc = 999;
    ck_assert_int_eq(enter(), 0);
    ck_assert_uint_eq(guest_rdmsr(MSR_TSC_DEADLINE), 1000);
    fake.tsc = 1000;
    ck_assert_int_eq(enter(), 0xec);
    WRITE(EOI, 0);
    ck_assert_int_eq(enter(), 0);
    ck_assert_uint_eq(guest_rdmsr(MSR_TSC_DEADLINE), 0);
}
END_TEST

START_TEST(a_distant_deadline_is_approached_in_steps_on_the_vcpus_own_cpu)
{
    struct timer *timer = &pvh->vcpu->apic_timer;

    WRITE(MSR_TSC_DEADLINE, UINT64_MAX);
    ck_assert_int_eq(timer->deadline, BIT(32) + 1);
    timer->cpu = &cpus[1];
    ck_assert_int_eq(enter(), 0);
    ck_assert_ptr_eq(timer->cpu, &cpus[0]);
    WRITE(MSR_TSC_DEADLINE, 0);
    ck_assert_ptr_null(timer->cpu);
}
END_TEST

#define OFFSET(msr) (16 * ((msr)-MSR_X2APIC))

static u64 woken_by_page(u32 destination, u32 command)
{
    fake.woken = 0;
    pvh_apic_store(pvh, OFFSET(ICR + 1), destination << 24);
    pvh_apic_store(pvh, OFFSET(ICR), command);
    return fake.woken;
}

START_TEST(the_page_has_ids_of_one_byte)
{
    ck_assert_uint_eq(pvh_apic_load(sibling(17), OFFSET(ID)), 17 << 24);
    ck_assert_uint_eq(pvh_apic_load(pvh, OFFSET(LDR + 1)), UINT32_MAX); /* the flat model */
    ck_assert_uint_eq(pvh_apic_load(pvh, 0xff0), 0);
    pvh_apic_store(pvh, 0xff0, 1);
    pvh_apic_store(sibling(17), OFFSET(LDR), 0x80U << 24);
    ck_assert_uint_eq(pvh_apic_load(sibling(17), OFFSET(LDR)), 0x80U << 24);
    ck_assert_uint_eq(woken_by_page(5, 0x40), BIT(5));
    ck_assert_uint_eq(woken_by_page(0xff, 0x40), ALL - 1);
    ck_assert_uint_eq(woken_by_page(0x80, LOGICAL | 0x40), BIT(7) | BIT(17));

    pvh = sibling(17);
    WRITE(MSR_APIC_BASE, 0xfee00000);
    ck_assert(!pvh_apic_enabled(pvh));
    WRITE(MSR_APIC_BASE, 0xfee00c00);
    ck_assert_uint_eq(guest_rdmsr(LDR), 0x10002);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, the_page_has_ids_of_one_byte);
    tcase_add_test(tests, it_knows_its_ids_and_they_cannot_be_written);
    tcase_add_test(tests, only_a_higher_class_interrupts_a_handler);
    tcase_add_test(tests, the_task_priority_and_the_enable_bit_hold_interrupts_back);
    tcase_add_test(tests, a_guest_that_cannot_take_an_interrupt_gets_a_window);
    tcase_add_test(tests, xens_callback_needs_no_eoi_and_lets_the_apic_go_first);
    tcase_add_loop_test(tests, an_ipi_reaches_and_wakes_just_its_targets, 0, COUNT_OF(ipis));
    tcase_add_test(tests, only_a_vcpu_that_is_down_heeds_a_start_up_ipi);
    tcase_add_test(tests, the_timer_fires_once_at_its_deadline_unless_masked);
    tcase_add_test(tests, a_distant_deadline_is_approached_in_steps_on_the_vcpus_own_cpu);
}

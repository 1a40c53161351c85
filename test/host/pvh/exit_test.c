/* Each kind of exit, on both interfaces. */
#include "kernel/abi/kvm.h"
#include "kernel/clock.h"
#include "kernel/domain/event.h"
#include "mm/frame.h"
#include "test/host/pvh/machine.h"
#include "test/host/support.h"

#define BUFFER   (8 * PAGE_SIZE)
#define GP_FAULT (RAISED(TRAP_PROTECTION) | INJECT_ERROR_CODE)

#define EXIT(...) guest_exit((struct exit){__VA_ARGS__})
#define ENDING    (pvh->vcpu->domain->ending)

static const struct pvh_interface *const interfaces[] = {&pvh_xen, &pvh_kvm};

static void start(void)
{
    pvh_machine_start(&pvh_xen);
}

static long call(u64 number, u64 a, u64 b)
{
    pvh->registers.rax = number;
    pvh->registers.rdi = a;
    pvh->registers.rsi = b;
    ck_assert(EXIT(.cause = CAUSE_HYPERCALL));
    return pvh->registers.rax;
}

static struct cpuid ask(u32 leaf)
{
    struct registers *r = &pvh->registers;

    r->rax = leaf;
    r->rcx = 0;
    ck_assert(EXIT(.cause = CAUSE_CPUID));
    return (struct cpuid){r->rax, r->rbx, r->rcx, r->rdx};
}

START_TEST(an_emulated_instruction_is_stepped_over)
{
    pvh->registers.rflags = FLAG_RF | FLAG_IF;
    pvh->in_shadow = true;
    ck_assert(EXIT(.cause = CAUSE_NONE, .length = 2));
    ck_assert(pvh->registers.rip == 0 && pvh->in_shadow);
    ck_assert(EXIT(.cause = CAUSE_SKIP, .length = 2));
    ck_assert(pvh->registers.rip == 2 && pvh->registers.rflags == FLAG_IF && !pvh->in_shadow);
    ck_assert(pvh->vcpu->thread.count.exits == 2 && pvh->vcpu->thread.count.emulations == 1);
}
END_TEST

START_TEST(an_exception_has_an_error_code_only_in_protected_mode)
{
    EXIT(.cause = CAUSE_UNDEFINED, .length = 3);
    ck_assert_uint_eq(pvh->injection, RAISED(TRAP_BAD_OPCODE));
    EXIT(.cause = CAUSE_EXCEPTION, .vector = TRAP_ALIGNMENT);
    ck_assert_uint_eq(pvh->injection, RAISED(TRAP_ALIGNMENT) | INJECT_ERROR_CODE);
    pvh->cr0 = 0;
    EXIT(.cause = CAUSE_EXCEPTION, .vector = TRAP_PROTECTION);
    ck_assert_uint_eq(pvh->injection, RAISED(TRAP_PROTECTION));
    ck_assert_uint_eq(pvh->registers.rip, 0);
}
END_TEST

static const struct {
    struct exit exit;
    const char *reason;
} crashes[] = {
    {{.cause = CAUSE_NESTED_FAULT, .address = 0xfebff000}, "at physical address febff000"},
    {{.cause = CAUSE_NESTED_FAULT, .address = 0xfee00000}, "can reach physical address fee00000"},
    {{.cause = CAUSE_INVALID_STATE, .code = 0x80000021}, "with code 80000021"},
    {{.cause = CAUSE_TRIPLE_FAULT}, "a triple fault"},
};

START_TEST(a_fatal_exit_crashes_the_guest_and_says_why)
{
    guest_exit(crashes[_i].exit);
    ck_assert_int_eq(ENDING, ENDING_CRASH);
    assert_contains(fake.printed, crashes[_i].reason);
}
END_TEST

START_TEST(a_machine_check_is_a_panic)
{
    EXIT(.cause = CAUSE_EXCEPTION, .vector = TRAP_MACHINE_CHECK);
}
END_TEST

START_TEST(efer_keeps_the_processors_rules)
{
    ck_assert(guest_wrmsr(MSR_EFER, EFER_LME | EFER_LMA));
    ck_assert_uint_eq(guest_rdmsr(MSR_EFER), EFER_LME);
    guest_enter_long_mode();
    ck_assert(!guest_wrmsr(MSR_EFER, EFER_LMA));
    ck_assert(!guest_wrmsr(MSR_EFER, EFER_LME | BIT(12))); /* SVME */
    ck_assert_uint_eq(pvh->injection, GP_FAULT);
    ck_assert(guest_wrmsr(MSR_EFER, EFER_LME | EFER_NXE));
    ck_assert_uint_eq(guest_rdmsr(MSR_EFER), EFER_LME | EFER_LMA | EFER_NXE);
}
END_TEST

START_TEST(other_msrs_are_fixed_checked_or_empty)
{
    ck_assert_uint_eq(guest_rdmsr(MSR_APIC_BASE), 0xfee00d00);
    ck_assert(guest_wrmsr(MSR_APIC_BASE, 0xfee00d00) && !guest_wrmsr(MSR_APIC_BASE, 0xfed00d00));
    ck_assert(!guest_wrmsr(MSR_APIC_BASE, 0xfee00500)); /* x2APIC mode, but off */
    ck_assert(guest_wrmsr(MSR_TSC_AUX, 7) && !guest_wrmsr(MSR_TSC_AUX, BIT(32)));
    ck_assert(guest_rdmsr(MSR_TSC_AUX) == 7 && fake.tsc_aux == 7);
    ck_assert_uint_eq(guest_rdmsr(MSR_MISC_ENABLE), 0x1801);
    ck_assert(guest_wrmsr(MSR_MICROCODE, 1));
    ck_assert_uint_eq(guest_rdmsr(MSR_MICROCODE), 0);
    pvh = sibling(1);
    ck_assert_uint_eq(guest_rdmsr(MSR_APIC_BASE), 0xfee00c00);
}
END_TEST

START_TEST(an_msr_that_may_be_written_reads_back)
{
    static const struct {
        u32 msr;
        u64 good, bad;
    } rows[] = {
        {MSR_PAT, 0x0407050600070106, 0x0300},
        {MSR_MTRR_DEFAULT, 0xc00, 0x807},
        {MSR_MTRR_RANGES + 14, 0x1000001, 0x2},
        {MSR_MTRR_RANGES + 15, 0xfff000800, 0x801},
    };

    for (unsigned i = 0; i < COUNT_OF(rows); i++) {
        ck_assert(guest_wrmsr(rows[i].msr, rows[i].good) && !guest_wrmsr(rows[i].msr, rows[i].bad));
        ck_assert_uint_eq(guest_rdmsr(rows[i].msr), rows[i].good);
    }
    ck_assert(guest_wrmsr(MSR_MISC_ENABLE, 0x1800) && guest_rdmsr(MSR_MISC_ENABLE) == 0x1800);
    fake.tsc = 0x123456789;
    ck_assert(!guest_wrmsr(MSR_TSC, 0) && guest_rdmsr(MSR_TSC) == fake.tsc);
    ck_assert(!guest_wrmsr(MSR_MTRR_CAP, 0) && (u8)guest_rdmsr(MSR_MTRR_CAP) == 8);
}
END_TEST

static void touch(u64 address, const char *code, unsigned length)
{
    memcpy(ram + BUFFER, code, length);
    pvh->registers.rip = BUFFER;
    EXIT(.cause = CAUSE_NESTED_FAULT, .address = address);
    ck_assert_uint_eq(pvh->registers.rip, BUFFER + length);
}
#define TOUCH(address, code) touch(address, code, sizeof(code) - 1)

START_TEST(moves_reach_the_apics_page_and_find_ones_beside_it)
{
    struct registers *r = &pvh->registers;

    TOUCH(0xfffffffc, "\xa1\xfc\xff\xff\xff"); /* in 32-bit code */
    ck_assert_uint_eq(r->rax, UINT32_MAX);
    guest_enter_long_mode();
    TOUCH(0xfed00000, "\x4c\x8b\x08"); /* mov (%rax), %r9 */
    ck_assert_uint_eq(r->r9, UINT64_MAX);
    TOUCH(0xfee00080, "\xc7\x00\x20\0\0\0"); /* movl $0x20, (%rax) */
    TOUCH(0xfee01080, "\x89\x08");           /* mov %ecx, (%rax) */
    r->rdx = 0x30;
    TOUCH(0xfee00080, "\x87\x10"); /* xchg %edx, (%rax) */
    ck_assert(r->rdx == 0x20 && guest_rdmsr(0x808) == 0x30);
    TOUCH(0xfee00030, "\xa1\x30\0\xe0\xfe\0\0\0\0");
    ck_assert_uint_eq(r->rax, 0x50014);
}
END_TEST

START_TEST(xsetbv_needs_cr4_the_kernel_and_a_valid_value)
{
    pvh->registers.rax = XCR0_X87 | XCR0_SSE;
    EXIT(.cause = CAUSE_XSETBV);
    ck_assert_uint_eq(pvh->injection, RAISED(TRAP_BAD_OPCODE));
    pvh->cr4 = CR4_OSXSAVE;
    for (unsigned fault = 0; fault < 4; fault++) {
        pvh->vcpu->thread.mmu.mode = fault == 0 ? MODE_USER : MODE_KERNEL;
        pvh->registers.rcx = fault == 1;
        pvh->registers.rdx = fault == 2;
        EXIT(.cause = CAUSE_XSETBV);
        ck_assert_uint_eq(pvh->injection, fault < 3 ? GP_FAULT : 0);
        ck_assert_uint_eq(fake.xcr0, fault < 3 ? 0 : XCR0_X87 | XCR0_SSE);
    }
}
END_TEST

START_TEST(in_changes_as_much_of_rax_as_hardware_does)
{
    static const u64 results[] = {
        [1] = 0x111111111111115a, [2] = 0x111111111111ff5a, [4] = 0xffffff5a};

    pvh_machine_start(&pvh_kvm);
    guest_out(PORT_SERIAL + 7, 0x5a);
    for (unsigned size = 1; size <= 4; size *= 2) {
        pvh->registers.rax = 0x1111111111111111;
        EXIT(.cause = CAUSE_IN, .size = size, .port = PORT_SERIAL + 7);
        ck_assert_uint_eq(pvh->registers.rax, results[size]);
    }
}
END_TEST

START_TEST(three_ports_end_a_guest)
{
    static const unsigned writes[][3] = {
        {0x600, 0x34, ENDING_POWEROFF}, {0x600, 0x14, ENDING_NONE},  {0x601, 0, ENDING_REBOOT},
        {0x602, 0x34, ENDING_NONE},     {0x64, 0xfe, ENDING_REBOOT}, {0x64, 0xd1, ENDING_NONE},
    };

    for (unsigned i = 0; i < COUNT_OF(writes); i++) {
        pvh_machine_start(interfaces[_i]);
        ck_assert_int_eq(guest_in(writes[i][0]), 0xff);
        guest_out(writes[i][0], writes[i][1]);
        ck_assert_int_eq(ENDING, writes[i][2]);
    }
}
END_TEST

START_TEST(cpuid_names_the_interface_and_hides_what_we_do_not_switch)
{
    pvh_machine_start(interfaces[_i]);
    memset(&fake.cpuid, 0xff, sizeof(fake.cpuid));

    struct cpuid signature = ask(0x40000000);
    ck_assert_mem_eq(&signature.ebx, _i ? "KVMKVMKVM\0\0" : "XenVMMXenVMM", 12);
    ck_assert_uint_eq(signature.eax, _i ? 0x40000001 : 0x40000002);
    ck_assert_uint_eq(ask(0x40000001).eax, _i ? 0x0100008a : 0x00040011);
    ck_assert_uint_eq(ask(0x40000101).eax & 3, 2); /* counters, but no ranged flush */
    ck_assert_uint_eq(ask(6).eax, 4);
    ck_assert_uint_eq(ask(7).ebx, 0xf1bf07b9);
    ck_assert_uint_eq(ask(7).ecx, 0x00405f42);
    ck_assert_uint_eq(ask(1).ecx, 0xf7fa3203);
    pvh->cr4 = CR4_OSXSAVE;
    ck_assert_uint_eq(ask(1).ecx, 0xfffa3203);
}
END_TEST

START_TEST(a_hypercall_from_user_mode_is_refused)
{
    pvh_machine_start(interfaces[_i]);
    ck_assert_int_eq(call(1, 0, 0), _i ? -KVM_NOSYS : -E_NOSYS);
    pvh->vcpu->thread.mmu.mode = MODE_USER;
    ck_assert_int_eq(call(1, 0, 0), -E_PERM);
}
END_TEST

START_TEST(the_hypercall_page_has_a_stub_for_each_number)
{
    pvh_machine_start(interfaces[_i]);
    ck_assert(!guest_wrmsr(MSR_HYPERCALL_PAGE, BUFFER + 32));
    ck_assert(!guest_wrmsr(MSR_HYPERCALL_PAGE, GUEST_SIZE));
    ck_assert(guest_wrmsr(MSR_HYPERCALL_PAGE, BUFFER));
    ck_assert_mem_eq(ram + BUFFER + 127 * 32, "\xb8\x7f\0\0\0\x0f\x01\xc1\xc3", 9);
}
END_TEST

START_TEST(only_kvms_interface_has_its_clock)
{
    pvh_machine_start(interfaces[_i]);
    ck_assert(guest_wrmsr(MSR_KVM_WALL_CLOCK, BUFFER));
    ck_assert_uint_eq(((u32 *)(ram + BUFFER))[1], _i ? clock_epoch : 0);
    ck_assert(guest_wrmsr(MSR_KVM_TIME, BUFFER + 1));
    ck_assert_int_eq(((struct vcpu_time *)(ram + BUFFER))->multiplier == clock_scale.multiplier,
                     _i);
    ck_assert_int_eq(guest_wrmsr(MSR_KVM_TIME, GUEST_SIZE - 7), !_i);
    ck_assert(guest_wrmsr(MSR_KVM_TIME, GUEST_SIZE)); /* not enabled */
    ck_assert_uint_eq(guest_rdmsr(MSR_KVM_TIME), _i ? GUEST_SIZE : 0);
    ck_assert_uint_eq(guest_rdmsr(MSR_KVM_WALL_CLOCK), _i ? BUFFER : 0);
}
END_TEST

START_TEST(parameters_are_checked)
{
    struct parameter_request *request = (void *)(ram + BUFFER);

    guest_enter_long_mode();
    *request = (struct parameter_request){.value = CALLBACK_BY_VECTOR + 0x100};
    ck_assert(!call(HC_HVM_OP, HVM_SET, BUFFER) && !pvh->machine->callback_vector);
    request->value = 0;
    ck_assert(!call(HC_HVM_OP, HVM_GET, BUFFER) && request->value == CALLBACK_BY_VECTOR + 0x100);
    request->value--;
    ck_assert_int_eq(call(HC_HVM_OP, HVM_SET, BUFFER), 0);
    ck_assert_int_eq(pvh->machine->callback_vector, 0xff);
    request->index = PARAMETER_CONSOLE_PAGE;
    ck_assert(!call(HC_HVM_OP, HVM_GET, BUFFER) && request->value == CONSOLE_PAGE);
    request->index = PARAMETER_CONSOLE_PORT;
    ck_assert(!call(HC_HVM_OP, HVM_GET, BUFFER) && request->value == CONSOLE_PORT);
    ck_assert_int_eq(call(HC_HVM_OP, HVM_GET, GUEST_SIZE - 1), -E_FAULT);
    ck_assert_int_eq(call(HC_HVM_OP, 2, BUFFER), -E_NOSYS);
}
END_TEST

START_TEST(the_shared_page_moves_with_its_uses_until_a_sibling_starts)
{
    struct place_request *request = (void *)(ram + BUFFER);
    struct shared_info *old = pvh->vcpu->domain->shared_info, *new = (void *)(ram + 9 * PAGE_SIZE);

    guest_enter_long_mode();
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_PLACE, GUEST_SIZE), -E_FAULT);
    request->page = GUEST_PAGES;
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_PLACE, BUFFER), -E_INVAL);
    request->page = 9;
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_PLACE, BUFFER), 0);
    ck_assert(sibling(1)->vcpu->info == &new->vcpus[1] && new->vcpus[1].upcall_mask);
    ck_assert_uint_eq(hw_frames[window_mfn(old)].users, 0);
    ck_assert_uint_eq(hw_frames[window_mfn(new)].users, 1 + PVH_VCPUS);
    vcpu_bring_up(sibling(1)->vcpu);
    ck_assert_int_eq(call(HC_MEMORY_OP, MEMORY_PLACE, BUFFER), -E_BUSY);
}
END_TEST

START_TEST(a_halt_sleeps_unless_an_interrupt_is_due)
{
    pvh_machine_start(interfaces[_i]);
    pvh->registers.rflags = FLAG_IF;
    EXIT(.cause = CAUSE_HALT);
    ck_assert_uint_eq(fake.sleeps, 1);
    pvh->machine->callback_vector = 0xf3;
    pvh->vcpu->info->upcall_pending = 1;
    EXIT(.cause = CAUSE_HALT);
    ck_assert_uint_eq(fake.sleeps, 1);
}
END_TEST

START_TEST(with_interrupts_off_a_halt_goes_down_on_xen_and_waits_on_kvm)
{
    pvh_machine_start(interfaces[_i]);
    vcpu_bring_up(sibling(1)->vcpu);
    EXIT(.cause = CAUSE_HALT);
    ck_assert_uint_eq(pvh->vcpu->requests, _i ? 0 : REQUEST_DOWN);
    ck_assert_uint_eq(fake.sleeps, _i);
    ck_assert_int_eq(ENDING, ENDING_NONE);

    pvh_machine_start(interfaces[_i]);
    EXIT(.cause = CAUSE_HALT);
    ck_assert_int_eq(ENDING, ENDING_POWEROFF);
}
END_TEST

START_TEST(a_kick_ends_one_halt_even_if_it_comes_first)
{
    pvh_machine_start(&pvh_kvm);
    ck_assert(guest_wrmsr(0x80f, 0x1ff)); /* enables the APIC */
    pvh->registers.rcx = PVH_VCPUS;
    ck_assert(!call(KVM_HC_KICK_CPU, 0, 0) && !fake.woken);
    pvh->registers.rcx = 0;
    ck_assert_int_eq(call(KVM_HC_KICK_CPU, 0, 0), 0);
    EXIT(.cause = CAUSE_HALT);
    ck_assert(!fake.sleeps && ENDING == ENDING_NONE);
    EXIT(.cause = CAUSE_HALT);
    assert_contains(fake.printed, "a deadlock");
}
END_TEST

START_TEST(a_pause_loop_yields_to_a_preempted_sibling)
{
    sibling(2)->vcpu->thread.run.state = sibling(5)->vcpu->thread.run.state = RUN_RUNNABLE;
    sibling(2)->spinning = true;
    for (unsigned i = 0; i < 7; i++) /* four in a row would fill the window */
        EXIT(.cause = i == 3 ? CAUSE_NONE : CAUSE_PAUSE);
    ck_assert_ptr_null(fake.yielded_to);
    EXIT(.cause = CAUSE_PAUSE);
    ck_assert_ptr_eq(fake.yielded_to, &sibling(5)->vcpu->thread);
    EXIT(.cause = CAUSE_PAUSE, .whole_loop = true);
    ck_assert_ptr_eq(fake.yielded_to, &sibling(2)->vcpu->thread);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, an_emulated_instruction_is_stepped_over);
    tcase_add_test(tests, an_exception_has_an_error_code_only_in_protected_mode);
    tcase_add_loop_test(tests, a_fatal_exit_crashes_the_guest_and_says_why, 0, COUNT_OF(crashes));
    tcase_add_test_raise_signal(tests, a_machine_check_is_a_panic, SIGABRT);
    tcase_add_test(tests, efer_keeps_the_processors_rules);
    tcase_add_test(tests, other_msrs_are_fixed_checked_or_empty);
    tcase_add_test(tests, an_msr_that_may_be_written_reads_back);
    tcase_add_test(tests, moves_reach_the_apics_page_and_find_ones_beside_it);
    tcase_add_test(tests, xsetbv_needs_cr4_the_kernel_and_a_valid_value);
    tcase_add_test(tests, in_changes_as_much_of_rax_as_hardware_does);
    tcase_add_loop_test(tests, three_ports_end_a_guest, 0, COUNT_OF(interfaces));
    tcase_add_loop_test(tests, cpuid_names_the_interface_and_hides_what_we_do_not_switch, 0,
                        COUNT_OF(interfaces));
    tcase_add_loop_test(tests, a_hypercall_from_user_mode_is_refused, 0, COUNT_OF(interfaces));
    tcase_add_loop_test(tests, the_hypercall_page_has_a_stub_for_each_number, 0,
                        COUNT_OF(interfaces));
    tcase_add_loop_test(tests, only_kvms_interface_has_its_clock, 0, COUNT_OF(interfaces));
    tcase_add_test(tests, parameters_are_checked);
    tcase_add_test(tests, the_shared_page_moves_with_its_uses_until_a_sibling_starts);
    tcase_add_loop_test(tests, a_halt_sleeps_unless_an_interrupt_is_due, 0, COUNT_OF(interfaces));
    tcase_add_loop_test(tests, with_interrupts_off_a_halt_goes_down_on_xen_and_waits_on_kvm, 0,
                        COUNT_OF(interfaces));
    tcase_add_test(tests, a_kick_ends_one_halt_even_if_it_comes_first);
    tcase_add_test(tests, a_pause_loop_yields_to_a_preempted_sibling);
}

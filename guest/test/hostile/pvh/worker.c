/* The workers of a PVH guest. After any trap or interrupt, one starts again on an empty stack. */
#include "guest/test/hostile/pvh/attack.h"

bool spares_tcg;

static void operate(void)
{
    u64 choice = below(100);

    if (life_is_over())
        end_life();
    else if (has_devices && one_in(3))
        abuse_devices();
    else if (one_in(5000))
        abuse_console();
    else if (one_in(2000))
        move_info(this_vcpu());
    else if (choice < 30)
        call_hypervisor();
    else if (choice < 31)
        poke_devices();
    else if (choice < 55)
        run_snippet();
    else if (choice < 58)
        touch_device_page();
    else if (choice < 67)
        write_apic();
    else if (choice < 77)
        write_some_msr();
    else if (choice < 85)
        write_some_register();
    else if (choice < 93)
        change_table();
    else if (choice < 95)
        restart_sibling();
    else
        overreach();
}

static void mend_interrupts(void)
{
    write_msr(X2APIC_SVR, SVR_ENABLED);
    write_msr(X2APIC_TPR, 0);
    set_callback_vector(EVENT_VECTOR);
}

static _Noreturn void work(void)
{
    for (;;) {
        events_disable();
        if (me()->spoiled)
            mend_registers();
        begin_operation();
        if (one_in(REPAIR_PERIOD))
            mend_interrupts();
        events_restore(one_in(2));
        operate();
    }
}

static void begin(void *unused)
{
    (void)unused;
    me()->spoiled = true;
    __asm__ volatile("mov %0, %%rsp; call *%1"
                     :
                     : "r"(vcpu_stack_top(this_vcpu()->id)), "r"(work)
                     : "memory");
}

/* Any vector may be the callback's, or the APIC's. */
static void abandon(struct frame *frame)
{
    note(frame->vector << 32 | (frame->vector == TRAP_PROTECTION ? frame->error : 0));
    dismiss_events(frame);
    if (frame->vector >= 16)
        end_of_interrupt();
    begin(NULL);
}

static void start_workers(void)
{
    spares_tcg = on_tcg();
    registers_init();
    snippets_init();
    shuffle_shared_info();
    for (unsigned vector = 0; vector < TRAP_ENTRIES; vector++)
        trap_handle(vector, abandon);

    /* A worker may start any other, so all need their jobs first. */
    for (unsigned id = KEEPER + 1; id < vcpu_count; id++)
        vcpus[id].job = begin;
    for (unsigned i = 0; i < 2 * vcpu_count; i++) {
        begin_operation();
        make_call(give_context());
    }
    for (unsigned id = KEEPER + 1; id < vcpu_count; id++)
        if (hypercall(HC_VCPU_OP, VCPU_UP, id))
            vcpu_restart(id);
}

/* The hypervisor counts the exceptions that it raises itself, such as this one. */
static u64 count_earlier_lives(void)
{
    u64 lives = read_counters().exceptions;

    TRY("rdpmc", : : "c"(0) : "rax", "rdx");
    return lives;
}

const struct attack pvh_attack = {count_earlier_lives, start_workers};

/*
 * The service thread: the only one whose root maps all memory, whatever the
 * domains' modes. It builds, destroys and restarts domains, reads input, and sends
 * the output that the serial line could not take at once. It never waits for a guest,
 * and does a bounded part of each job in a round, so that none shuts out another.
 */
#include "kernel/control/service.h"
#include "kernel/clock.h"
#include "kernel/control/input.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/domain/console.h"
#include "kernel/domain/io.h"
#include "kernel/power.h"
#include "kernel/trace.h"
#include "kernel/uart.h"
#include "mm/map.h"

#define SERVICE_WEIGHT 256           /* a guest's default */
#define STOP_PATIENCE  (30 * SECOND) /* with a guest in the background that is asked to stop */

static struct space service_space;
static struct sched_domain service_share;
static struct thread service;
static struct timer alarm;
static struct options options; /* domains are built with these */
static bool stopping, failed;

void service_stop(void)
{
    stopping = true;
    thread_wake(&service);
}

bool service_is_stopping(void)
{
    return stopping;
}

struct flush_policy service_flush_policy(void)
{
    return options.mm.tlb_flush;
}

void service_set_flush_policy(struct flush_policy policy)
{
    options.mm.tlb_flush = policy;
    for_each_domain (domain)
        __atomic_store(&domain->space.flush_policy, &policy, __ATOMIC_RELAXED);
}

static u64 free_kib(void)
{
    return chunks_free * CHUNK_SIZE / KIB;
}

static void check_room(void)
{
    u64 needed = 0;

    for_each_domain (domain)
        needed += domain_chunks_needed(domain) * CHUNK_SIZE / KIB;
    if (needed > free_kib())
        machine_refuse(
            "the guests need %lu MiB and the machine has %lu MiB free: give it more memory, or "
            "them less",
            needed / KIB, free_kib() / KIB);
}

static void build(struct domain *domain)
{
    domain->keeper = &service;
    console_open(domain);
    domain_create(domain, &options);
}

static bool has_guests(bool counting_background)
{
    for_each_domain (domain)
        if (domain_is_alive(domain) && domain != io_server &&
            (counting_background || !domain->config->background))
            return true;
    return false;
}

static enum end_action action_after(const struct domain *domain)
{
    switch (domain->ending) {
    case ENDING_POWEROFF:
        return domain->config->on_poweroff;
    case ENDING_REBOOT:
        return domain->config->on_reboot;
    case ENDING_CRASH:
        return domain->config->on_crash;
    default:
        return END_DESTROY;
    }
}

static void reap(struct domain *domain)
{
    enum ending ending = domain->ending;
    enum end_action action = action_after(domain);
    bool failure = ending == ENDING_CRASH || ending == ENDING_REBOOT;
    bool may_stay = !stopping && !domain->doomed;

    domain->preserved = action == END_PRESERVE && may_stay;
    if (domain->preserved)
        io_close(domain); /* so that no device changes its memory */
    else
        domain_destroy(domain);
    failed |= failure && action != END_RESTART;
    if (ending == ENDING_POWEROFF || ending == ENDING_REBOOT)
        print("%s %s", domain->name, failure ? "asked to reboot" : "powered off");
    if (domain == io_server && has_guests(true)) {
        print("the I/O domain has ended, and the guests cannot go on without it");
        failed = stopping = true;
    } else if (domain->preserved) {
        print("%s is preserved", domain->name);
    } else if (action == END_RESTART && may_stay) {
        print("restarting %s", domain->name);
        build(domain);
        domain_start(domain);
    }
}

/* Reaps the domains that have ended, and says whether any is left. Preserved ones go last. */
static bool tend_domains(void)
{
    bool left = false;

    /* Destroying takes long, and would count against a vCPU that is still on its way out. */
    for_each_domain (domain)
        if (stopping && domain != io_server && READ_ONCE(domain->live_vcpus))
            return true;
    for_each_domain (domain)
        if (domain_is_alive(domain) && !__atomic_load_n(&domain->live_vcpus, __ATOMIC_ACQUIRE) &&
            console_close(domain))
            reap(domain);
    for_each_domain (domain) {
        if (domain->preserved && !has_guests(true))
            domain_destroy(domain);
        left |= domain->exists;
    }
    return left;
}

/* Returns sooner if the thread is woken. */
static void sleep_until(i64 due)
{
    if (due == AT_ONCE) {
        hw_preempt_point();
        return;
    }
    if (due != NEVER)
        timer_set(&alarm, due);
    thread_sleep(RUN_BLOCKED);
}

static void start_domains(void)
{
    unsigned guests = domain_count - (io_server != NULL);

    check_room();
    for_each_domain (domain)
        build(domain);
    print("running %u guest%s, with %lu MiB to spare", guests, guests == 1 ? "" : "s",
          free_kib() / KIB);
    monitor_run_script();
    for_each_domain (domain)
        domain_start(domain);
}

static void end_guests(void)
{
    for_each_domain (domain)
        if (domain->exists && domain != io_server)
            domain_end(domain, ENDING_STOPPED);
}

/*
 * After the last guest that the run waits for, those in the background stop, and then the I/O
 * domain. One that has devices is asked, since it may have files to write. Returns when to insist.
 */
static i64 wind_down(void)
{
    static i64 due = NEVER;

    if (due == NEVER && !has_guests(false)) {
        due = clock_now() + STOP_PATIENCE;
        for_each_domain (domain) {
            domain->doomed = true;
            if (domain_is_alive(domain) && domain != io_server && !io_ask_to_stop(domain))
                domain_end(domain, ENDING_STOPPED);
        }
    }
    if (!has_guests(true) && io_server && io_server->exists) {
        domain_end(io_server, ENDING_STOPPED);
    } else if (!stopping && clock_now() >= due) {
        print("warning: a guest in the background has not powered off; ending it");
        stopping = true;
    }
    if (stopping)
        end_guests();
    return due;
}

/* Serves the script and the input, and returns when they are next due. */
static i64 serve_operator(void)
{
    i64 script_due = monitor_run_script();
    i64 input_due = input_serve(script_due != NEVER);

    return MIN(script_due, input_due);
}

static void finish(u64 free_at_start)
{
    monitor_warn_of_unfinished_script();
    thread_preempt(); /* A thread's time is counted only when it enters the scheduler. */
    if (options.stats)
        monitor_print_counters();
    trace_print();
    print("free memory: %lu KiB of %lu KiB", free_kib(), free_at_start);
    machine_stop(failed ? EXIT_GUEST_FAILED : EXIT_OK);
}

/*
 * A message costs the guest whose turn it interrupts a new heading. So after one, all work
 * that could lead to another waits for the end of that turn. Otherwise a stream of commands,
 * or a guest that keeps crashing and restarting, could leave room for nothing but headings.
 */
static void serve(struct thread *self)
{
    u64 free_at_start = free_kib();

    (void)self;
    start_domains();

    i64 end = options.duration ? clock_now() + options.duration : NEVER;
    for (;;) {
        stopping |= clock_now() >= end;

        bool may_print = !line_was_interrupted();
        if (may_print && !tend_domains())
            break;

        i64 stop_due = wind_down();
        i64 operator_due = may_print ? serve_operator() : NEVER;
        i64 line_due = line_serve();
        i64 due = MIN(operator_due, line_due);
        sleep_until(stopping ? due : MIN(due, MIN(end, stop_due)));
    }
    finish(free_at_start);
}

void service_start(const struct options *given)
{
    static const struct thread_ops ops = {.main = serve};
    u8 *stack = arena_alloc(&system_arena, STACK_SIZE, STACK_SIZE);

    options = *given;
    input_init();
    service.mmu.count = &service.count;
    service.mmu.space = &service_space;
    service.mmu.cr3[MODE_KERNEL] = pte_make(window_mfn(system_root), 0);
    spin_lock(&scheduler_lock);
    sched_add_domain(&service_share, SERVICE_WEIGHT, 0);
    thread_add(&service, &service_share, sched_machine.cpus, sched_machine.cpus);
    scheduler_unlock();
    thread_init(&service, &ops, stack + STACK_SIZE - sizeof(struct cpu *));
    line_init(&service);
    uart_enable_interrupt(&service);
    thread_start(&service);
}

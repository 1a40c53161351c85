/*
 * The service thread: the only one whose root maps all memory, whatever the
 * domains' modes. It builds, destroys and restarts domains, and reads input.
 */
#include "kernel/kernel.h"

#define INPUT_RETRY    (10 * MILLISECOND) /* while a guest's input ring is full */
#define SERVICE_WEIGHT 256                /* a guest's default */

static struct space service_space;
static struct sched_domain service_share;
static struct thread service;
static struct timer alarm;
static bool failed;

struct options service_options;
bool service_stopping;

void service_wake(void)
{
    thread_wake(&service);
}

void service_stop(void)
{
    service_stopping = true;
    service_wake();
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

static void reap(struct domain *domain)
{
    enum ending ending = domain->ending;
    bool failure = ending == ENDING_CRASH || ending == ENDING_REBOOT;
    enum end_action action =
        ending == ENDING_CRASH ? domain->config->on_crash : domain->config->on_reboot;

    console_print_ring(domain);
    domain_destroy(domain);
    if (ending == ENDING_POWEROFF || ending == ENDING_REBOOT)
        print("%s %s", domain->name, failure ? "asked to reboot" : "powered off");
    if (failure && action == END_DESTROY) {
        failed = true;
    } else if (failure && !service_stopping && !domain->doomed) {
        print("restarting %s", domain->name);
        domain_create(domain, &service_options);
        domain_start(domain);
    }
}

/* Says whether any is left. */
static bool tend_domains(void)
{
    bool left = false;

    for_each_domain (domain) {
        if (domain->exists && service_stopping)
            domain_end(domain, ENDING_STOPPED);
        if (domain->exists && !__atomic_load_n(&domain->live_vcpus, __ATOMIC_ACQUIRE))
            reap(domain);
        left |= domain->exists;
    }
    return left;
}

static void serve(struct thread *self)
{
    u64 free_at_start = free_kib();

    (void)self;
    check_room();
    for_each_domain (domain)
        domain_create(domain, &service_options);
    print("running %u guest%s, with %lu MiB to spare", domain_count, domain_count == 1 ? "" : "s",
          free_kib() / KIB);
    monitor_run_script();
    for_each_domain (domain)
        domain_start(domain);

    i64 end = service_options.duration ? clock_now() + service_options.duration : NEVER;
    while (tend_domains()) {
        i64 script_due = monitor_run_script(), next = MIN(end, script_due);

        if (!console_feed(script_due != NEVER))
            next = MIN(next, clock_now() + INPUT_RETRY);
        if (!service_stopping && next != NEVER)
            timer_set(&alarm, next);
        thread_sleep(RUN_BLOCKED);
        service_stopping |= clock_now() >= end;
    }
    monitor_warn_of_unfinished_script();
    thread_preempt(); /* A thread's time is counted only when it enters the scheduler. */
    if (service_options.stats)
        monitor_print_counters();
    trace_print();
    print("free memory: %lu KiB of %lu KiB", free_kib(), free_at_start);
    machine_stop(failed ? EXIT_GUEST_FAILED : EXIT_OK);
}

void service_start(const struct options *given)
{
    static const struct thread_ops ops = {.main = serve};
    u8 *stack = arena_alloc(&system_arena, STACK_SIZE, STACK_SIZE);

    service_options = *given;
    service.mmu.space = &service_space;
    service.mmu.cr3[MODE_KERNEL] = pte_make(window_mfn(system_root), 0);
    spin_lock(&scheduler_lock);
    sched_add_domain(&service_share, SERVICE_WEIGHT, 0);
    thread_add(&service, &service_share, sched_machine.cpus, sched_machine.cpus);
    spin_unlock(&scheduler_lock);
    thread_init(&service, &ops, stack + STACK_SIZE - sizeof(struct cpu *));
    thread_start(&service);
}

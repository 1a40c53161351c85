#include "test/host/kernel/line_machine.h"
#include "kernel/clock.h"
#include "kernel/control/monitor/command.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/control/service.h"
#include "kernel/domain/io.h"
#include "kernel/domain/kind.h"
#include "kernel/domain/vcpu.h"
#include "kernel/lib/format.h"
#include "kernel/power.h"
#include "kernel/trace.h"
#include "kernel/uart.h"
#include "mm/map.h"
#include "test/host/support.h"

#include <sys/mman.h>
#include <ucontext.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define WIRE_SIZE       (4 * MIB)
#define HOST_STACK_SIZE (64 * KIB)
#define DOOMSDAY        (600 * SECOND)
#define STEP            (2 * MICROSECOND) /* the cost of a preemption point */

struct task {
    ucontext_t context;
    struct thread *thread;
    enum { ABSENT, READY, ASLEEP } state;
    bool woken, starved;
    u8 stack[HOST_STACK_SIZE];
};

char wire[WIRE_SIZE];
i64 stop_time;

struct cpu cpus[MAX_CPUS];
struct fake_registers fake;
struct domain *domains;
unsigned domain_count;
struct arena system_arena;
u64 chunks_free;
struct spinlock scheduler_lock;
struct domain *io_server;
struct sched_machine sched_machine;
pte_t *system_root;
u8 *hw_memory;

static struct machine machine;
static struct task tasks[1 + MAX_GUESTS], *running; /* the service thread's is the first */
static ucontext_t scheduler;
static i64 now, slice_end, alarm_time = NEVER;
static i64 uart_idle_time; /* when its FIFO will be empty */
static size_t wire_size;
static bool stopped, printing;
static char backlogs[MAX_GUESTS][PAGE_SIZE] ALIGNED(PAGE_SIZE);

i64 clock_now(void)
{
    return now;
}

/* Threads. */

static struct task *task_of(const struct thread *thread)
{
    return &tasks[thread == tasks[0].thread
                      ? 0
                      : domain_id(CONTAINER_OF(thread, struct vcpu, thread)->domain)];
}

static void leave_cpu(void)
{
    ck_assert_uint_eq(cpus[0].locks_held, 0);
    swapcontext(&running->context, &scheduler);
}

void hw_preempt_point(void)
{
    now += STEP;
    if (now >= slice_end)
        leave_cpu();
}

void thread_sleep(enum runstate state)
{
    if (!running->woken)
        running->state = ASLEEP;
    running->woken = false;
    leave_cpu();
}

void thread_wake(struct thread *thread)
{
    struct task *task = task_of(thread);

    if (task->state == ASLEEP)
        task->state = READY;
    else
        task->woken = true;
}

static void start_task(struct task *task, struct thread *thread, void (*main)(void))
{
    getcontext(&task->context);
    task->context.uc_stack = (stack_t){.ss_sp = task->stack, .ss_size = sizeof(task->stack)};
    task->context.uc_link = &scheduler;
    makecontext(&task->context, main, 0);
    task->thread = thread;
    task->state = READY;
}

static void service_main(void)
{
    running->thread->ops->main(running->thread);
}

void thread_init(struct thread *thread, const struct thread_ops *ops, void *stack_top)
{
    thread->ops = ops;
}

void thread_start(struct thread *thread)
{
    start_task(&tasks[0], thread, service_main);
}

void timer_set(struct timer *timer, i64 deadline)
{
    alarm_time = deadline;
}

void spin_lock(struct spinlock *lock)
{
    cpus[0].locks_held++;
}

void spin_unlock(struct spinlock *lock)
{
    cpus[0].locks_held--;
}

void scheduler_unlock(void)
{
    spin_unlock(&scheduler_lock);
}

void io_close(struct domain *domain)
{
}

bool io_ask_to_stop(struct domain *domain)
{
    return domain->io == IO_CLIENT;
}

static void run_task(struct task *task)
{
    mprotect(backlogs, sizeof(backlogs), task == tasks ? PROT_READ | PROT_WRITE : PROT_NONE);
    if (task != tasks)
        mprotect(backlogs[task - tasks - 1], PAGE_SIZE, PROT_READ | PROT_WRITE);
    running = task;
    cpus[0].current = task->thread;
    slice_end = now + machine.slice;
    swapcontext(&scheduler, &task->context);
    now += STEP;
}

static void schedule(void)
{
    while (!stopped) {
        bool idle = true;

        for (struct task *task = tasks; task <= tasks + domain_count && !stopped; task++) {
            if (task->state == READY && !task->starved) {
                run_task(task);
                idle = false;
            }
        }
        if (idle)
            now = MAX(now, alarm_time);
        if (now >= DOOMSDAY)
            ck_abort_msg("the machine never stops, after %zu bytes", wire_size);
        if (now >= alarm_time) {
            alarm_time = NEVER;
            thread_wake(tasks[0].thread);
        }
    }
}

/* The UART. */

bool uart_has_room(unsigned bytes)
{
    return uart_idle_time + bytes * machine.byte_time <= now + UART_FIFO_SIZE * machine.byte_time;
}

void uart_write(const char *bytes, size_t size)
{
    if (running != tasks && !printing && !uart_has_room(size))
        ck_abort_msg("a guest's output holds the CPU while it waits for the UART");
    if (wire_size + size >= WIRE_SIZE)
        ck_abort_msg("the output never ends");
    memcpy(wire + wire_size, bytes, size);
    wire_size += size;
    uart_idle_time = MAX(uart_idle_time, now) + (i64)size * machine.byte_time;
    now = MAX(now, uart_idle_time - UART_FIFO_SIZE * machine.byte_time);
}

bool uart_has_input(void)
{
    return machine.input_size;
}

char uart_read(void)
{
    machine.input_size--;
    return *machine.input++;
}

void print(const char *text, ...)
{
    char line[PRINT_LINE_SIZE];

    FORMAT_ARGUMENTS(line, sizeof(line), text);
    printing = true;
    line_put_message(line, false);
    printing = false;
}

/* Domains, with one vCPU each. */

static bool copy_in(void *to, u64 from, size_t size)
{
    memcpy(to, (const void *)from, size);
    return true;
}

void *arena_alloc(struct arena *arena, size_t size, size_t alignment)
{
    static u8 heap[4 * STACK_SIZE];

    if (arena != &system_arena)
        return backlogs[CONTAINER_OF(arena, struct domain, arena) - domains];
    arena->next += size;
    ck_assert_uint_le(arena->next, sizeof(heap));
    return heap + arena->next - size;
}

void domain_create(struct domain *domain, const struct options *options)
{
    *domain->console = (struct console_ring){0};
    domain->console_held_return = false;
    domain->ending = ENDING_NONE;
    domain->exists = true;
}

static void guest_main(void)
{
    struct vcpu *self = CONTAINER_OF(running->thread, struct vcpu, thread);

    machine.guest(self);
    domain_end(self->domain, ENDING_POWEROFF);
    self->domain->live_vcpus = 0;
    running->state = ABSENT;
    thread_wake(tasks[0].thread);
}

void domain_start(struct domain *domain)
{
    domain->live_vcpus = 1;
    start_task(&tasks[domain_id(domain)], &domain->vcpus->thread, guest_main);
}

bool domain_end(struct domain *domain, enum ending ending)
{
    if (ending == ENDING_STOPPED && !stop_time)
        stop_time = now;
    if (domain->ending)
        return false;
    domain->ending = ending;
    tasks[domain_id(domain)].starved = false;
    thread_wake(&domain->vcpus->thread);
    return true;
}

void domain_destroy(struct domain *domain)
{
    memset(domain->speaker.backlog, '?', BACKLOG_SIZE);
    domain->exists = false;
}

void vcpu_request(struct vcpu *vcpu, enum request request)
{
    thread_wake(&vcpu->thread);
}

bool vcpu_preempt_point(struct vcpu *self)
{
    hw_preempt_point();
    return true;
}

bool guest_goes_on(struct vcpu *self)
{
    hw_preempt_point();
    return !self->domain->ending;
}

void guest_starve(struct vcpu *self)
{
    running->starved = !self->domain->ending;
}

u64 domain_chunks_needed(const struct domain *domain)
{
    return 0;
}

/* The monitor knows one command, and has no script. */

bool monitor_line(const char *text, size_t length, unsigned number, bool run)
{
    if (length == strlen("quit") && !memcmp(text, "quit", length))
        service_stop();
    return true;
}

i64 monitor_run_script(void)
{
    return NEVER;
}

/* clang-format off */
void monitor_warn_of_unfinished_script(void) {}
void monitor_print_counters(void) {}
void trace_print(void) {}
void uart_enable_interrupt(struct thread *thread) {}
void thread_preempt(void) {}
void thread_add(struct thread *thread, struct sched_domain *domain, cpuset_t hard, cpuset_t soft) {}
void sched_add_domain(struct sched_domain *domain, unsigned weight, unsigned cap) {}
/* clang-format on */

void machine_stop(enum exit_status status)
{
    stopped = true;
    setcontext(&scheduler);
    panic("the machine ran after it had stopped");
}

void machine_run(const struct machine *wanted)
{
    static const struct guest_kind kind = {.copy_in = copy_in};
    static const struct guest_config config = {.on_crash = END_RESTART};
    static struct domain all[MAX_GUESTS];
    static struct vcpu vcpus[MAX_GUESTS];
    static struct console_ring rings[MAX_GUESTS];
    static struct cpu *stack[STACK_SIZE / sizeof(struct cpu *)] ALIGNED(STACK_SIZE);

    machine = *wanted;
    stack[COUNT_OF(stack) - 1] = cpus; /* where this_cpu() looks */
    fake.rsp = (u64)stack;
    domains = all;
    domain_count = machine.guests;
    for (unsigned i = 0; i < domain_count; i++) {
        all[i] = (struct domain){
            .kind = &kind, .config = &config, .vcpus = &vcpus[i], .console = &rings[i]};
        vcpus[i].domain = &all[i];
        memset(all[i].name, 'g', machine.name_length);
        format(all[i].name + machine.name_length - 3, 4, "%03u", i);
    }
    service_start(&(struct options){.duration = machine.duration});
    schedule();
    mprotect(backlogs, sizeof(backlogs), PROT_READ | PROT_WRITE); /* for the leak checker */
}

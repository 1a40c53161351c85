/* The processor and the rest of the hypervisor. They note in `fake` what is asked of them. */
#include "test/host/fakes.h"
#include "kernel/clock.h"
#include "kernel/domain/console.h"
#include "kernel/domain/event.h"
#include "kernel/domain/hypercall.h"
#include "kernel/lib/format.h"
#include "kernel/print.h"
#include "kernel/speculation.h"
#include "kernel/trace.h"
#include "mm/map.h"
#include "test/host/pvh/machine.h"

struct fakes fake;

struct domain *domains;
mfn_t frame_count;

struct cpu cpus[MAX_CPUS];
struct features features;
struct cpu_facts cpu_facts;
struct defences defences;
struct sched_machine sched_machine;
struct vcpu_time clock_scale = {.multiplier = BIT(31), .shift = 1};
u64 clock_epoch = 1700000000;
bool tracing, tracing_hypercalls;

/* clang-format off */
IGNORED(void hw_preempt_point(void))
IGNORED(void thread_start(struct thread *thread))
IGNORED(void trace_end(struct trace_record *span))
IGNORED(void trap_print_registers(const struct registers *registers))

UNREACHED(void *arena_alloc(struct arena *arena, size_t size, size_t alignment))
UNREACHED(void event_raise(struct vcpu *self, u32 port))
UNREACHED(void events_take_posted(struct vcpu *self))
UNREACHED(pte_t *map_entry(pte_t *root, struct arena *arena, u64 address, unsigned level))
UNREACHED(void thread_exit(void))
UNREACHED(void thread_init(struct thread *thread, const struct thread_ops *ops, void *stack_top))
UNREACHED(void thread_preempt(void))
UNREACHED(struct trace_record *trace_add(enum trace_kind kind, u32 detail, i64 value))
/* clang-format on */

/* A stack whose last word names CPU 0. */
u64 read_rsp(void)
{
    enum { WORDS = STACK_SIZE / sizeof(struct cpu *) };
    static struct cpu *stack[WORDS] ALIGNED(STACK_SIZE) = {[WORDS - 1] = cpus};

    return (u64)stack;
}

u64 read_tsc(void)
{
    return fake.tsc;
}

/* No other MSR of the real CPU is the guest's to write. */
void write_msr(u32 msr, u64 value)
{
    ASSERT(msr == MSR_TSC_AUX && value <= UINT32_MAX);
    fake.tsc_aux = value;
}

void write_xcr0(u64 value)
{
    ASSERT((value & XCR0_X87) && !(value & ~features.xsave));
    fake.xcr0 = value;
}

struct cpuid cpuid_if_present(u32 leaf, u32 subleaf)
{
    return fake.cpuid;
}

void thread_wake(struct thread *thread)
{
    fake.woken |= BIT(CONTAINER_OF(thread, struct vcpu, thread)->id);
}

void thread_sleep(enum runstate state)
{
    ASSERT(!pvh->vcpu->domain->lock.holder);
    fake.sleeps++;
    pvh->kicked = true;
}

void thread_yield_to(struct thread *target)
{
    fake.yielded_to = target;
}

void timer_set(struct timer *timer, i64 deadline)
{
    timer->deadline = deadline;
    timer->cpu = cpus;
}

void timer_stop(struct timer *timer)
{
    timer->cpu = NULL;
}

bool domain_end(struct domain *domain, enum ending ending)
{
    if (domain->ending != ENDING_NONE)
        return false;
    domain->ending = ending;
    return true;
}

/* The hypercalls that all guests have are tested with PV guests. */
long vcpu_hypercall(struct vcpu *self, u64 number, u64 a, u64 b, u64 c)
{
    return -E_NOSYS;
}

void console_put(struct vcpu *self, char byte)
{
    size_t used = strlen(fake.console);

    if (used + 1 < sizeof(fake.console))
        fake.console[used] = byte;
}

void print(const char *text, ...)
{
    FORMAT_ARGUMENTS(fake.printed, sizeof(fake.printed), text);
}

/* The rest of the hypervisor, as a machine with one thread, no timers and no serial line has it. */
#include "test/host/fakes.h"
#include "kernel/apic.h"
#include "kernel/clock.h"
#include "kernel/domain/console.h"
#include "kernel/iommu.h"
#include "kernel/panic.h"
#include "kernel/pci.h"
#include "kernel/print.h"
#include "kernel/speculation.h"
#include "kernel/trace.h"
#include "kernel/uart.h"
#include "test/host/pv/machine.h"

struct cpu cpus[MAX_CPUS];
unsigned cpu_count = 1;
struct features features;
struct cpu_facts cpu_facts;
struct sched_machine sched_machine;
u64 gdt_top[TABLE_ENTRIES];
struct vcpu_time clock_scale;
u64 clock_epoch;
bool tracing, tracing_hypercalls;
const u8 vector_stubs[1], syscall_stubs[1];

_Noreturn void return_to_guest(struct registers *registers, struct iret_words *frame);

/* clang-format off */
IGNORED(void thread_init(struct thread *thread, const struct thread_ops *ops, void *stack_top))
IGNORED(void thread_start(struct thread *thread))
IGNORED(void thread_wake(struct thread *thread))
IGNORED(void thread_join(struct thread *thread))
IGNORED(void timer_set(struct timer *timer, i64 deadline))
IGNORED(void timer_stop(struct timer *timer))
IGNORED(void cpu_load_ldt(u64 base, unsigned entries))
IGNORED(void trace_end(struct trace_record *span))
IGNORED(void print(const char *text, ...))

UNREACHED(void thread_sleep(enum runstate state))
UNREACHED(void thread_wake_urgently(struct thread *thread, const struct thread *spared))
UNREACHED(void iommu_confine(const chunk_t *chunks, u64 count, struct arena *arena))
UNREACHED(void pci_start(struct thread *thread, u32 *flags, u32 flag))
UNREACHED(void pci_stop(void))
UNREACHED(void pci_interrupt(void))
UNREACHED(long pci_access(union io_register place, bool write, u32 value))
UNREACHED(void thread_yield(void))
UNREACHED(void thread_yield_to(struct thread *target))
UNREACHED(void thread_preempt(void))
UNREACHED(struct runstate_info thread_runstate(struct thread *thread))
UNREACHED(struct trace_record *trace_add(enum trace_kind kind, u32 detail, i64 value))
UNREACHED(void timer_interrupt(struct cpu *cpu))
UNREACHED(void uart_interrupt(void))
UNREACHED(void apic_end_interrupt(void))
UNREACHED(void cpu_load_shared_tables(void))
UNREACHED(void console_drain(struct vcpu *self))
UNREACHED(long console_io(struct vcpu *self, u32 command, u32 size, u64 buffer))
UNREACHED(void return_to_guest(struct registers *registers, struct iret_words *frame))
/* clang-format on */

void panic_at(const struct registers *registers, const char *cause)
{
    panic("a fault at %lx has no fix-up: %s", registers->rip, cause);
}

jmp_buf thread_exited;

void thread_exit(void)
{
    longjmp(thread_exited, 1);
}

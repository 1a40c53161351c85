/* The hypercalls that every kind of guest has: their table, and those too small for a file. */
#include "kernel/domain/hypercall.h"
#include "kernel/domain/console.h"
#include "kernel/domain/copy.h"
#include "kernel/domain/event.h"
#include "kernel/domain/grant.h"
#include "kernel/domain/io.h"
#include "kernel/domain/queries.h"
#include "kernel/domain/vcpu_ops.h"

static long assist(struct domain *domain, u32 command, u32 which)
{
    if (command != ASSIST_ENABLE && command != ASSIST_DISABLE)
        return -E_INVAL;
    switch (which) {
    case ASSIST_RUNSTATE_FLAG:
        WRITE_ONCE(domain->runstate_flag, command == ASSIST_ENABLE);
        return 0;
    case ASSIST_WRITABLE_TABLES: /* always on */
        return command == ASSIST_ENABLE ? 0 : -E_INVAL;
    case ASSIST_4GB_SEGMENTS: /* these concern only 32-bit kernels */
    case ASSIST_4GB_NOTIFY:
    case ASSIST_EXTENDED_CR3:
        return 0;
    default:
        return -E_INVAL;
    }
}

static NOINLINE long read_counters(struct vcpu *self, u64 buffer, u64 size)
{
    size = MIN(size, sizeof(struct counters));
    return self->domain->kind->copy_out(buffer, &self->thread.count, size) ? (long)size : -E_FAULT;
}

long vcpu_hypercall(struct vcpu *self, u64 number, u64 a, u64 b, u64 c)
{
    switch (number) {
    case HC_SET_TIMER_OP:
        return vcpu_set_timer(self, a);
    case HC_XEN_VERSION:
        return query_version(self, a, b);
    case HC_CONSOLE_IO:
        return console_io(self, a, b, c);
    case HC_VM_ASSIST:
        return assist(self->domain, a, b);
    case HC_VCPU_OP:
        return vcpu_op(self, a, b, c);
    case HC_SCHED_OP:
        return vcpu_sched_op(self, a, b);
    case HC_EVENT_CHANNEL_OP:
        return event_op(self, a, b);
    case HC_GRANT_TABLE_OP:
        return grant_op(self, a, b, c);
    case HC_IO:
        return io_call(self, a, b, c);
    case HC_COUNTERS:
        return read_counters(self, a, b);
    default:
        return -E_NOSYS;
    }
}

/* What only a PV guest has. A guest that uses it calls require_pv() first. */
#pragma once

#include "guest/lib/trap.h"

/* Where the library takes a trap or a callback. */
u64 trap_entry(unsigned vector);
i64 callback_register(enum callback_type type, u64 address);

/* Loads every register from the frame, which must lie on the current stack, by HC_IRET. */
_Noreturn void frame_resume(struct frame *frame);

/* ds, es, fs and gs, from the last failsafe callback. */
extern u64 failsafe_selectors[4];

/* The context with which vcpu_start() brings a vCPU up, unless the guest has initialised it. */
void vcpu_context_init(struct vcpu_context *context, unsigned id);

/* The L4 that user mode runs on. It shares the first slot with the kernel's. */
u64 *user_root(void);

/* Fill a page with entries, then pin it: that makes it read-only and has it validated. */
i64 table_pin(u64 *table, unsigned level);
i64 table_unpin(u64 *table);

/* The rest is the library's. */
extern const struct cpu_kind pv_cpu;
_Noreturn void pv_start(const struct start_info *info);
void pv_memory_init(void);

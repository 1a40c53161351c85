/*
 * The attack of a PVH guest. Workers restart each other and change whatever registers they like,
 * but the keeper must live: it keeps interrupts off, and no INIT is ever addressed to it.
 */
#pragma once

#include "guest/lib/pvh/apic.h"
#include "guest/lib/state.h"
#include "guest/test/hostile/hostile.h"

/* worker.c */
extern bool spares_tcg; /* leave out what it gets wrong */

/* calls.c */
void call_hypervisor(void);
void set_callback_vector(u8 vector);
void shuffle_shared_info(void);

/* context.c */
inventor give_context;

/* tables.c */
void change_table(void);
u8 *outside(void); /* a page of this worker's, mapped to memory that the guest does not have */

/* registers.c */
void registers_init(void);
void mend_registers(void);
u32 some_msr(void);
void write_some_msr(void);
void write_some_register(void);
void write_wild_register(void);

/* apic.c */
void write_apic(void);
void touch_device_page(void);
u64 some_command(void);
void restart_sibling(void);

/* code.c */
void snippets_init(void);
void run_snippet(void);
void poke_devices(void);

/* trespass.c */
void overreach(void);

/* endings.c */
void end_life(void);

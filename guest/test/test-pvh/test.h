/* The machine that a PVH guest gets. Each file has one part of it. */
#pragma once

#include "guest/lib/guest.h"
#include "guest/lib/pvh/apic.h"

#define PATIENCE   (5 * SECOND)
#define SHORT_WAIT (10 * MILLISECOND)

/* Whether a condition that another vCPU or a handler brings about comes true. */
#define EVENTUALLY(condition)                                                                      \
    ({                                                                                             \
        for (i64 give_up = now() + PATIENCE; !(condition) && now() < give_up;)                     \
            sleep_for(MILLISECOND);                                                                \
        (bool)(condition);                                                                         \
    })

static inline i64 try_write_msr(u32 msr, u64 value)
{
    return TRY("wrmsr", : : "c"(msr), "a"((u32)value), "d"(value >> 32) : "memory").vector;
}

void test_start_of_day(void);
void test_hypercalls(void);
void test_what_others_use(void);
void test_upcall_vector(void);
void test_processor(void);
void test_apic(void);
void test_starting_and_stopping(void);
void test_kvm(void);
void test_pause_loops(void);

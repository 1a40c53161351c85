/*
 * Stands in for ThreadSanitizer's library, to which the compiler sends every load, store and atomic
 * operation. Only one thread runs, so plain C is atomic here.
 */
#include "exercises/accesses.h"
#include "kernel/lib/base.h"

#pragma GCC diagnostic ignored "-Wbuiltin-declaration-mismatch"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

bool access_is_atomic;

static void before(const volatile void *place, bool atomic)
{
    access_is_atomic = atomic;
    before_access(place);
}

/* clang-format off */
void __tsan_init(void) {}
void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}
void __tsan_atomic_thread_fence(int order) { if (order == __ATOMIC_SEQ_CST) full_fence(); }
void __tsan_atomic_signal_fence(int order) {}

#define PLAIN(size)                                                                                \
    void __tsan_read##size(void *place) { before(place, false); }                                  \
    void __tsan_write##size(void *place) { before(place, false); }

#define STORE(bits)                                                                                \
    void __tsan_atomic##bits##_store(u##bits *place, u##bits value, int order)                     \
    {                                                                                              \
        before(place, true);                                                                       \
        *place = value;                                                                            \
        __tsan_atomic_thread_fence(order);                                                         \
    }

#define UPDATE(bits, name, new)                                                                    \
    u##bits __tsan_atomic##bits##_##name(u##bits *place, u##bits value)                            \
    {                                                                                              \
        before(place, true);                                                                       \
        u##bits old = *place;                                                                      \
        *place = (new);                                                                            \
        full_fence();                                                                              \
        return old;                                                                                \
    }

#define COMPARE(bits, strength)                                                                    \
    bool __tsan_atomic##bits##_compare_exchange_##strength(u##bits *place, u##bits *expected,      \
                                                           u##bits value)                          \
    {                                                                                              \
        before(place, true);                                                                       \
        bool same = *place == *expected;                                                           \
        *expected = *place;                                                                        \
        *place = same ? value : *place;                                                            \
        full_fence();                                                                              \
        return same;                                                                               \
    }

#define ATOMIC(bits)                                                                               \
    u##bits __tsan_atomic##bits##_load(u##bits *place) { before(place, true); return *place; }     \
    STORE(bits) UPDATE(bits, exchange, value)                                                      \
    UPDATE(bits, fetch_add, old + value) UPDATE(bits, fetch_sub, old - value)                      \
    UPDATE(bits, fetch_and, old & value) UPDATE(bits, fetch_or, old | value)                       \
    UPDATE(bits, fetch_xor, old ^ value) UPDATE(bits, fetch_nand, ~(old & value))                  \
    COMPARE(bits, strong) COMPARE(bits, weak)

PLAIN(1) PLAIN(2) PLAIN(4) PLAIN(8) PLAIN(16) PLAIN(_range)
ATOMIC(8) ATOMIC(16) ATOMIC(32) ATOMIC(64)

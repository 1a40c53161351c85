/* User mode. It sees the guest's memory, so it can run any function that makes no hypercall. */
#pragma once

#include "guest/lib/trap.h"

/* Registers that start function(argument) on this vCPU's user stack, with events enabled. */
struct frame user_frame(u64 (*function)(u64), u64 argument);
/* The same for 32-bit code, which must end in a system call or a trap. */
struct frame user_frame32(const void *code);

/* Runs the frame until a system call or trap, and stores that in it. Call again to go on. */
void user_run(struct frame *frame);
/* Runs a function in user mode and returns its result. Any trap is a panic. */
u64 user_call(u64 (*function)(u64), u64 argument);

/* From user mode: goes to the handler of TRAP_SYSCALL, with the number in rax. Returns rax. */
static inline u64 system_call(u64 number)
{
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
    return number;
}

_Noreturn void user_stop(const struct frame *frame);

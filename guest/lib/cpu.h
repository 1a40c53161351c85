/* The processor as a guest kernel sees it. */
#pragma once

#include "guest/lib/kind.h"
#include "kernel/lib/x86.h"

#define NON_CANONICAL 0x0000800000000000UL

/* For segment registers: READ_REGISTER(fs). */
#define READ_REGISTER(name)                                                                        \
    ({                                                                                             \
        u64 register_value;                                                                        \
        __asm__ volatile("mov %%" #name ", %0" : "=r"(register_value));                            \
        register_value;                                                                            \
    })

/* The hypervisor's answer. In a PV guest, cpuid() gives the hardware's. */
static inline struct cpuid guest_cpuid(u32 leaf, u32 subleaf)
{
    struct cpuid r;

    if (is_pvh())
        return cpuid(leaf, subleaf);
    __asm__ volatile("ud2; .ascii \"xen\"; cpuid"
                     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
                     : "a"(leaf), "c"(subleaf));
    return r;
}

/* Whether a hypervisor's leaf has these twelve bytes. */
static inline bool has_signature(u32 leaf, const char *signature)
{
    struct cpuid answer = guest_cpuid(leaf, 0);
    u32 words[] = {answer.ebx, answer.ecx, answer.edx};

    return !memcmp(words, signature, sizeof(words));
}

/* Whether the processor is emulated by TCG, some of whose faults a guest must avoid. */
static inline bool on_tcg(void)
{
    return cpu_kind.on_tcg();
}

/* Orders the compiler only; x86 keeps loads in order, and stores too. */
static inline void barrier(void)
{
    __asm__ volatile("" : : : "memory");
}

/* What AMD-V and VT-x each supply: svm.c and vmx.c. */
#pragma once

#include "kernel/pvh/exit.h"

/* What a back end gets for each CPU, and for each vCPU. */
#define BACKEND_PAGES 2

/*
 * The first two must exit, because a guest can make their delivery loop for ever, and no interrupt
 * gets in meanwhile. A machine check is the host's business.
 */
#define EXCEPTIONS_THAT_EXIT (BIT(TRAP_DEBUG) | BIT(TRAP_ALIGNMENT) | BIT(TRAP_MACHINE_CHECK))

#define HYPERCALL_LENGTH 3

struct pvh_backend {
    u64 leaf_flags;                 /* of nested page tables */
    u8 hypercall[HYPERCALL_LENGTH]; /* the instruction: VMMCALL or VMCALL */

    /* Clears an MSR's bits in the bitmap, so that guests read and write it without an exit. */
    void (*pass_through_msr)(u8 *bitmap, u32 msr);
    void (*init_cpu)(mfn_t pages);
    bool (*filters_pauses)(void); /* the processor can tell a loop from a single PAUSE */

    /* As the vCPU gains and loses its CPU. Loading gives it a tag that has nothing of others'. */
    void (*load)(struct pvh_vcpu *pvh);
    void (*unload)(struct pvh_vcpu *pvh);

    /* The loaded vCPU forgets its translations, as it must if a nested entry loses a right. */
    void (*flush)(const struct pvh_vcpu *pvh);

    /* Both need the vCPU to be loaded. */
    void (*reset)(struct pvh_vcpu *pvh); /* to its registers and first segments */
    struct exit (*run)(struct pvh_vcpu *pvh);
};

/* pvh_init() sets these. The bitmaps, which all guests share, are given by machine address. */
extern const struct pvh_backend *pvh_backend;
extern u64 pvh_msr_bitmap, pvh_port_bitmap;

/* Each gives NULL unless this CPU has all that it needs. */
const struct pvh_backend *svm_probe(void);
const struct pvh_backend *vmx_probe(void);

/* Those of a nested table's leaf. To EPT the same three bits mean read, write and execute. */
static inline u64 pvh_nested_flags(void)
{
    return PTE_PRESENT | PTE_WRITE | PTE_USER | pvh_backend->leaf_flags;
}

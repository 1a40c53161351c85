/*
 * Paravirtual guests. Kernel and user space both run in ring 3, each on its own
 * root; the hypervisor plays the part of the hardware between them.
 */
#pragma once

#include "kernel/domain/decode.h"
#include "kernel/domain/kind.h"
#include "kernel/domain/vcpu.h"
#include "kernel/fpu.h"
#include "mm/tlb.h"

#define GDT_FRAMES (GUEST_GDT_ENTRIES / TABLE_ENTRIES)
#define LDT_FRAMES (GUEST_LDT_ENTRIES / TABLE_ENTRIES)

#define GUEST_FLAGS (FLAGS_ARITHMETIC | FLAG_TF | FLAG_DF | FLAG_NT | FLAG_RF | FLAG_AC | FLAG_ID)

#define KERNEL_RING 1 /* what the guest's kernel counts as, for INT and for ports */

#define FLAGS_CLEARED_FOR_HANDLER (FLAG_TF | FLAG_NT | FLAG_RF | FLAG_AC)

/*
 * To bounce a trap is to pass it on to the guest's kernel. Its handler finds this on its stack.
 * Some traps add words before `iret`.
 */
struct bounce_frame {
    u64 rcx, r11;
    struct iret_words iret;
};
#define BOUNCE_FRAME_SIZE sizeof(struct bounce_frame)

struct handler {
    u64 address; /* canonical; 0 for none */
    bool masks_events;
    u8 privilege; /* the least privileged ring that may raise it with INT */
};

/* A GDT or LDT: frames of the guest's, mapped in the entry part. */
struct descriptor_table {
    pte_t *mappings;
    unsigned entries;
};

/* Private. It lies at the top of the vCPU's stack, which grows down from `registers`. */
struct pv_vcpu {
    struct registers registers;
    struct vcpu *vcpu;
    u64 kernel_sp;
    u64 short_frame;         /* where a system call's frame goes; 0 if it must take the long way */
    u64 short_fault_handler; /* of page faults, if it masks events; otherwise 0 */
    bool has_short_paths;    /* as far as its mode and its handler for system calls go */
    struct handler event, failsafe, syscall, syscall32, sysenter;
    struct handler *traps;
    u64 flush_vcpus; /* a flush that this hypercall has yet to make */
    struct flush_range flush;
    bool failsafe_due;
    bool task_switched; /* CR0.TS */
    u8 iopl;            /* the least privileged ring that may use ports, CLI and STI */
    u64 cr4, dr[8];
    struct descriptor_table gdt, ldt;
    u64 last_code[CODE_BYTES / 8]; /* the bytes that `decoded` came from */
    struct instruction decoded;    /* a kernel traps on the same one over and over */

    /* Held by the CPU while the vCPU runs. */
    struct fpu fpu;
    u16 ds, es, fs, gs;
    u64 fs_base, gs_base, shadow_gs_base; /* the shadow is the other mode's */
};

extern const struct guest_kind pv_kind;

static inline struct mmu *pv_mmu(const struct pv_vcpu *pv)
{
    return &pv->vcpu->thread.mmu;
}

static inline bool pv_in_user_mode(const struct pv_vcpu *pv)
{
    return pv_mmu(pv)->mode == MODE_USER;
}

/* Callers have either their own vCPU, or one that does not run. */
static inline bool pv_is_running(const struct pv_vcpu *pv)
{
    return pv_mmu(pv)->tlb;
}

static inline u64 pv_clean_flags(u64 rflags)
{
    return (rflags & GUEST_FLAGS) | FLAG_IF | FLAG_FIXED;
}

/* build.c */
void pv_build(struct domain *domain, const struct options *options);

/* context.c */
struct pv_vcpu *pv_create(struct vcpu *vcpu, pte_t *root);

/* state.c */
void pv_state_init(struct pv_vcpu *pv);
void pv_state_save(struct pv_vcpu *pv);
void pv_state_restore(struct pv_vcpu *pv);
void pv_set_task_switched(struct pv_vcpu *pv, bool set);
void pv_set_cr4(struct pv_vcpu *pv, u64 value);
long pv_get_debug_register(const struct pv_vcpu *pv, u64 number, u64 *value);
long pv_set_debug_register(struct pv_vcpu *pv, u64 number, u64 value);

/* segments.c */
void pv_segments_init(struct pv_vcpu *pv, pte_t *root);
void pv_segments_save(struct pv_vcpu *pv);
void pv_segments_restore(struct pv_vcpu *pv);
long pv_set_segment_base(u32 which, u64 base);

/* `pv` is `self`, or a vCPU that does not run. Both need the domain's lock. */
long pv_set_gdt(struct pv_vcpu *self, struct pv_vcpu *pv, const mfn_t *frames, u64 entries);
long pv_set_ldt(struct pv_vcpu *self, struct pv_vcpu *pv, u64 address, u64 entries);

static inline bool pv_event_due(const struct pv_vcpu *pv)
{
    return READ_ONCE(pv->vcpu->info->upcall_pending) && !READ_ONCE(pv->vcpu->info->upcall_mask);
}

/* Whether anything must happen before the guest goes on. */
static inline bool pv_has_work(const struct pv_vcpu *pv, const struct cpu *cpu)
{
    return vcpu_has_work(pv->vcpu, cpu) || pv->failsafe_due || pv_event_due(pv);
}

/* dispatch.c. The first returns as pv_leave() does. */
struct iret_words *pv_trap(struct registers *registers);
long pv_any_hypercall(struct pv_vcpu *pv);

/* The commonest hypercalls, as kernel/pv/entry.asm calls them. Only their arguments are saved. */
long pv_short_mmu_update(struct pv_vcpu *pv);
long pv_short_mmuext_op(struct pv_vcpu *pv);
long pv_short_set_segment_base(struct pv_vcpu *pv);
long pv_short_stack_switch(struct pv_vcpu *pv);

/* bounce.c. pv_leave() gives the frame for IRETQ, or NULL if SYSRET will do. */
struct iret_words *pv_leave(struct pv_vcpu *pv);
void pv_bounce(struct pv_vcpu *pv, const struct handler *handler);
void pv_iret(struct pv_vcpu *pv);
void pv_raise(struct pv_vcpu *pv, unsigned vector, u64 error);

/* handlers.c */
long pv_set_handler(struct handler *handler, u64 address, bool masks_events);
long pv_set_kernel_stack(struct pv_vcpu *pv, u64 sp);
long pv_set_syscall_handler(struct pv_vcpu *pv, u64 address, bool masks_events);
long pv_set_trap(struct pv_vcpu *pv, u8 vector, const struct trap_info *trap);
long pv_set_traps(struct pv_vcpu *pv, u64 list);
long pv_callback_op(struct pv_vcpu *pv, u32 command, u64 argument);

/* hypercall.c */
long pv_hypercall(struct pv_vcpu *pv, u64 number, u64 a, u64 b, u64 c, u64 d);

/* memory.c */
long pv_mmu_update(struct pv_vcpu *pv, u64 list, u32 count, u64 done, u16 domain);
long pv_mmuext_op(struct pv_vcpu *pv, u64 list, u32 count, u64 done, u16 domain);
long pv_update_va_mapping(struct pv_vcpu *pv, u64 address, pte_t value, u64 flags);
long pv_set_kernel_root(struct pv_vcpu *pv, mfn_t root);
long pv_memory_op(struct pv_vcpu *pv, u32 command, u64 argument);

/* A run of INVLPGs on neighbouring pages becomes one flush, made when the run ends. */
static inline void pv_finish_flush(struct pv_vcpu *pv)
{
    if (unlikely(pv->flush_vcpus)) {
        tlb_flush(pv_mmu(pv), pv->flush_vcpus, pv->flush);
        pv->flush_vcpus = 0;
    }
}

/* emulate.c, table_write.c. Each says whether it has dealt with the fault. */
bool pv_emulate_privileged(struct pv_vcpu *pv);
bool pv_emulate_ports(struct pv_vcpu *pv, const struct instruction *instruction);
bool pv_emulate_cpuid(struct pv_vcpu *pv);
bool pv_emulate_table_write(struct pv_vcpu *pv, u64 address);

/* msr.c */
bool pv_read_msr(const struct pv_vcpu *pv, u32 msr, u64 *value);
bool pv_write_msr(struct pv_vcpu *pv, u32 msr, u64 value);

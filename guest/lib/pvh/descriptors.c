/* The GDT and the IDT, which all vCPUs share, and a TSS for each (Intel SDM volume 3, 6 to 8). */
#include "guest/lib/guest.h"

#define VECTORS           256
#define TASK_SELECTOR(id) (16 * ((id) + 1))
#define TYPE_TASK         (9UL << 40)
#define TYPE_INTERRUPT    (14UL << 40)
#define TYPE_TRAP         (15UL << 40)

struct PACKED task {
    u32 unused;
    u64 kernel_stack, other_stacks[11];
    u16 unused_too, port_map;
};
_Static_assert(sizeof(struct task) == 104, "entry.asm knows the size");

extern const u8 interrupt_entries[VECTORS][16], syscall_entries[ABI_VCPUS][2][32];

struct task tasks[ABI_VCPUS];

static u64 gdt[GUEST_CS64 / 8 + 1], idt[VECTORS][2];

/* Every address in the guest's image fits in the low half of a long descriptor. */
i64 gate_set(unsigned vector, u8 flags)
{
    u64 entry = (u64)interrupt_entries[vector];

    WRITE_ONCE(idt[vector][0], (entry & 0xffff) | (u64)KERNEL_CS << 16 | (entry >> 16) << 48 |
                                   (flags & TRAP_MASK_EVENTS ? TYPE_INTERRUPT : TYPE_TRAP) |
                                   (u64)(flags & TRAP_DPL) << 45 | SEGMENT_PRESENT);
    return 0;
}

void descriptors_init(void)
{
    gdt[KERNEL_CS / 8] = SEGMENT_CODE64 & ~SEGMENT_DPL;
    gdt[KERNEL_SS / 8] = SEGMENT_DATA & ~SEGMENT_DPL;
    gdt[KERNEL_CS32 / 8] = SEGMENT_CODE32 & ~SEGMENT_DPL;
    gdt[GUEST_CS32 / 8] = SEGMENT_CODE32;
    gdt[GUEST_SS / 8] = SEGMENT_DATA;
    gdt[GUEST_CS64 / 8] = SEGMENT_CODE64;
    for (unsigned vector = 0; vector < VECTORS; vector++)
        gate_set(vector, TRAP_MASK_EVENTS | (vector == TRAP_BREAKPOINT ? TRAP_DPL : 0));
}

/* The descriptor is written each time, since LTR refuses one that an earlier LTR left busy. */
static void load_task(unsigned id)
{
    tasks[id].port_map = sizeof(tasks[id]);
    gdt[TASK_SELECTOR(id) / 8] =
        segment_based(SEGMENT_PRESENT | TYPE_TASK | (sizeof(tasks[id]) - 1), (u64)&tasks[id]);
    __asm__ volatile("ltr %w0" : : "r"(TASK_SELECTOR(id)) : "memory");
}

void descriptors_load(void)
{
    const struct table_register gates = {sizeof(idt) - 1, (u64)idt};
    unsigned id = this_vcpu() - vcpus;

    load_gdt((u64)gdt, sizeof(gdt) - 1);
    __asm__ volatile("mov %0, %%ss; pushq %1; pushq $1f; lretq; 1: lidt %2"
                     :
                     : "r"(KERNEL_SS), "i"(KERNEL_CS), "m"(gates)
                     : "memory");
    load_task(id);
    write_msr(MSR_STAR, (u64)GUEST_CS32 << 48 | (u64)KERNEL_CS << 32);
    write_msr(MSR_LSTAR, (u64)syscall_entries[id][0]);
    write_msr(MSR_CSTAR, (u64)syscall_entries[id][1]);
    write_msr(MSR_FMASK, FLAG_IF | FLAG_TF | FLAG_DF | FLAG_NT | FLAG_AC);
}

void task_set_stack(u64 top)
{
    tasks[this_vcpu()->id].kernel_stack = top;
}

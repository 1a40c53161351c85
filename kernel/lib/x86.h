/* The x86-64 instructions and architectural constants that the hypervisor uses. */
#pragma once

#include "kernel/lib/base.h"

#define CR0_PE BIT(0)
#define CR0_MP BIT(1)
#define CR0_EM BIT(2)
#define CR0_TS BIT(3)
#define CR0_ET BIT(4)
#define CR0_NE BIT(5)
#define CR0_WP BIT(16)
#define CR0_AM BIT(18)
#define CR0_PG BIT(31)

#define CR3_PCID     0xfffUL
#define CR3_KEEP_TLB BIT(63)

#define CR4_TSD        BIT(2)
#define CR4_DE         BIT(3)
#define CR4_PSE        BIT(4)
#define CR4_PAE        BIT(5)
#define CR4_MCE        BIT(6)
#define CR4_PGE        BIT(7)
#define CR4_PCE        BIT(8)
#define CR4_OSFXSR     BIT(9)
#define CR4_OSXMMEXCPT BIT(10)
#define CR4_LA57       BIT(12)
#define CR4_FSGSBASE   BIT(16)
#define CR4_PCIDE      BIT(17)
#define CR4_OSXSAVE    BIT(18)
#define CR4_SMEP       BIT(20)
#define CR4_SMAP       BIT(21)
#define CR4_PKE        BIT(22)

#define FLAG_CF    BIT(0)
#define FLAG_FIXED BIT(1)
#define FLAG_PF    BIT(2)
#define FLAG_AF    BIT(4)
#define FLAG_ZF    BIT(6)
#define FLAG_SF    BIT(7)
#define FLAG_TF    BIT(8)
#define FLAG_IF    BIT(9)
#define FLAG_DF    BIT(10)
#define FLAG_OF    BIT(11)
#define FLAG_IOPL  (3UL << FLAG_IOPL_SHIFT)
#define FLAG_NT    BIT(14)
#define FLAG_RF    BIT(16)
#define FLAG_AC    BIT(18)
#define FLAG_ID    BIT(21)

#define FLAG_IOPL_SHIFT  12
#define FLAGS_ARITHMETIC (FLAG_CF | FLAG_PF | FLAG_AF | FLAG_ZF | FLAG_SF | FLAG_OF)

#define MSR_TSC            0x10
#define MSR_APIC_BASE      0x1b
#define MSR_TSC_ADJUST     0x3b
#define MSR_MICROCODE      0x8b
#define MSR_PLATFORM_INFO  0xce
#define MSR_MTRR_CAP       0xfe
#define MSR_MISC_FEATURES  0x140
#define MSR_SYSENTER_CS    0x174
#define MSR_MCG_CAP        0x179
#define MSR_MISC_ENABLE    0x1a0
#define MSR_DEBUGCTL       0x1d9
#define MSR_MTRR_RANGES    0x200 /* a base and a mask for each */
#define MSR_PAT            0x277
#define MSR_MTRR_DEFAULT   0x2ff
#define MSR_TSC_DEADLINE   0x6e0
#define MSR_X2APIC         0x800
#define MSR_EFER           0xc0000080
#define MSR_STAR           0xc0000081
#define MSR_LSTAR          0xc0000082
#define MSR_CSTAR          0xc0000083
#define MSR_FMASK          0xc0000084
#define MSR_FS_BASE        0xc0000100
#define MSR_GS_BASE        0xc0000101
#define MSR_SHADOW_GS_BASE 0xc0000102
#define MSR_TSC_AUX        0xc0000103

#define APIC_BASE_BOOT_CPU BIT(8)
#define APIC_BASE_X2APIC   BIT(10)
#define APIC_BASE_ENABLE   BIT(11)
#define APIC_USUAL_ADDRESS 0xfee00000
#define APIC_USUAL_BASE    (APIC_USUAL_ADDRESS | APIC_BASE_ENABLE)
#define MISC_ENABLE_USUAL  0x1801 /* fast strings, and neither BTS nor PEBS */
#define PAT_AT_RESET       0x0007040600070406

#define EFER_SCE BIT(0)
#define EFER_LME BIT(8)
#define EFER_LMA BIT(10)
#define EFER_NXE BIT(11)

#define DR6_CLEAR   0xffff0ff0UL
#define DR6_CAUSES  0xe00fUL
#define DR6_STEP    BIT(14)
#define DR7_ENABLED 0xffUL /* a local and a global bit for each breakpoint */
#define DR7_GD      BIT(13)
#define DR7_CLEAR   0x400UL

enum exception {
    TRAP_DEBUG = 1,
    TRAP_NMI = 2,
    TRAP_BREAKPOINT = 3,
    TRAP_OVERFLOW = 4,
    TRAP_BAD_OPCODE = 6,
    TRAP_NO_FPU = 7,
    TRAP_DOUBLE_FAULT = 8,
    TRAP_PROTECTION = 13,
    TRAP_PAGE_FAULT = 14,
    TRAP_ALIGNMENT = 17,
    TRAP_MACHINE_CHECK = 18,
    TRAP_COUNT = 32,
};
#define TRAPS_WITH_ERROR_CODE 0x60227d00UL /* 8, 10-14, 17, 21, 29, 30 */

enum { FAULT_PRESENT = 1, FAULT_WRITE = 2, FAULT_USER = 4 };

enum invpcid_kind { INVPCID_ADDRESS, INVPCID_CONTEXT, INVPCID_ALL, INVPCID_NON_GLOBAL };

static inline bool is_canonical(u64 address)
{
    return (u64)((i64)(address << 16) >> 16) == address;
}

#define read_flags() __builtin_ia32_readeflags_u64()

#define DEFINE_REGISTER(name)                                                                      \
    static inline u64 read_##name(void)                                                            \
    {                                                                                              \
        u64 value;                                                                                 \
        __asm__ volatile("mov %%" #name ", %0" : "=r"(value));                                     \
        return value;                                                                              \
    }                                                                                              \
    static inline void write_##name(u64 value)                                                     \
    {                                                                                              \
        __asm__ volatile("mov %0, %%" #name : : "r"(value) : "memory");                            \
    }

DEFINE_REGISTER(rsp)
DEFINE_REGISTER(cr0)
DEFINE_REGISTER(cr2)
DEFINE_REGISTER(cr3)
DEFINE_REGISTER(cr4)
DEFINE_REGISTER(dr0)
DEFINE_REGISTER(dr1)
DEFINE_REGISTER(dr2)
DEFINE_REGISTER(dr3)
DEFINE_REGISTER(dr6)
DEFINE_REGISTER(dr7)

static inline u64 read_msr(u32 msr)
{
    u32 low, high;

    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr));
    return (u64)high << 32 | low;
}

static inline void write_msr(u32 msr, u64 value)
{
    __asm__ volatile("wrmsr" : : "c"(msr), "a"((u32)value), "d"((u32)(value >> 32)) : "memory");
}

static inline u64 read_xcr0(void)
{
    u32 low, high;

    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (u64)high << 32 | low;
}

static inline void write_xcr0(u64 value)
{
    __asm__ volatile("xsetbv" : : "c"(0), "a"((u32)value), "d"((u32)(value >> 32)));
}

/* Unfenced, it may run before a lock has been taken (Intel SDM volume 2, RDTSC). */
static inline u64 read_tsc(void)
{
    __asm__ volatile("lfence" : : : "memory");
    return __builtin_ia32_rdtsc();
}

struct cpuid {
    u32 eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid(u32 leaf, u32 subleaf)
{
    struct cpuid r;

    __asm__ volatile("cpuid"
                     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
                     : "a"(leaf), "c"(subleaf));
    return r;
}

/* Beyond the last leaf of its range, Intel's CPUs answer with another leaf. */
static inline struct cpuid cpuid_if_present(u32 leaf, u32 subleaf)
{
    return leaf <= cpuid(leaf & BIT(31), 0).eax ? cpuid(leaf, subleaf) : (struct cpuid){0};
}

static inline u8 in8(u16 port)
{
    u8 value;

    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

static inline void out8(u16 port, u8 value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static inline u32 in32(u16 port)
{
    u32 value;

    __asm__ volatile("inl %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

static inline void out32(u16 port, u32 value)
{
    __asm__ volatile("outl %0, %1" : : "a"(value), "Nd"(port));
}

static inline void invlpg(u64 address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

static inline void invpcid(enum invpcid_kind kind, u64 pcid, u64 address)
{
    struct {
        u64 pcid, address;
    } operand = {pcid, address};

    __asm__ volatile("invpcid %0, %1" : : "m"(operand), "r"((u64)kind) : "memory");
}

static inline void swapgs(void)
{
    __asm__ volatile("swapgs");
}

static inline void cpu_pause(void)
{
    __asm__ volatile("pause" : : : "memory");
}

struct PACKED table_register {
    u16 limit;
    u64 base;
};

static inline void load_gdt(u64 base, u16 limit)
{
    struct table_register gdt = {limit, base};

    __asm__ volatile("lgdt %0" : : "m"(gdt) : "memory");
}

static inline void load_idt(u64 base, u16 limit)
{
    struct table_register idt = {limit, base};

    __asm__ volatile("lidt %0" : : "m"(idt) : "memory");
}

static inline void load_ldt(u16 selector)
{
    __asm__ volatile("lldt %0" : : "r"(selector) : "memory");
}

static inline _Noreturn void halt_forever(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}

/*
 * The guest interface: the part of Xen's 64-bit paravirtual ABI that Thimble
 * speaks. Shared by the hypervisor and the guest library; docs/inside/interface.md
 * gives the meanings. No number or offset here can ever change.
 */
#pragma once

#include "kernel/lib/base.h"

#define ABI_SIZE(type, size) _Static_assert(sizeof(type) == (size), #type " is part of the ABI")

/* Results. Hypercalls return them negated. */
enum {
    E_PERM = 1,
    E_NOENT = 2,
    E_SRCH = 3,
    E_FAULT = 14,
    E_BUSY = 16,
    E_EXIST = 17,
    E_NODEV = 19,
    E_INVAL = 22,
    E_NOSPC = 28,
    E_NOSYS = 38,
    E_TIME = 62,
};

/* L4 slots 256 to 271 are the hypervisor's. They begin with the machine-to-physical table. */
#define RESERVED_START 0xffff800000000000UL
#define RESERVED_END   0xffff880000000000UL
#define M2P_START      RESERVED_START
#define M2P_INVALID    (~0UL)

/* GDT entries below GUEST_GDT_ENTRIES are the guest's; these selectors always exist. */
#define GUEST_GDT_ENTRIES 7168
#define GUEST_LDT_ENTRIES 8192
#define GUEST_CS32        0xe023
#define GUEST_SS          0xe02b
#define GUEST_CS64        0xe033

#define DOMID_SELF 0x7ff0
#define ABI_VCPUS  32

/* UD2 and "xen" before CPUID ask for the hypervisor's answer. */
#define EMULATE_PREFIX "\x0f\x0b\x78\x65\x6e"
#define CPUID_XEN      0x40000000

enum elf_note {
    NOTE_ENTRY = 1,
    NOTE_HYPERCALL_PAGE = 2,
    NOTE_VIRTUAL_BASE = 3,
    NOTE_PADDR_OFFSET = 4,
    NOTE_PVH_ENTRY = 18,
};

enum hypercall {
    HC_SET_TRAP_TABLE = 0,
    HC_MMU_UPDATE = 1,
    HC_SET_GDT = 2,
    HC_STACK_SWITCH = 3,
    HC_SET_CALLBACKS = 4,
    HC_FPU_TASKSWITCH = 5,
    HC_OLD_SCHED_OP = 6,
    HC_SET_DEBUGREG = 8,
    HC_GET_DEBUGREG = 9,
    HC_UPDATE_DESCRIPTOR = 10,
    HC_MEMORY_OP = 12,
    HC_MULTICALL = 13,
    HC_UPDATE_VA_MAPPING = 14,
    HC_SET_TIMER_OP = 15,
    HC_XEN_VERSION = 17,
    HC_CONSOLE_IO = 18,
    HC_GRANT_TABLE_OP = 20,
    HC_VM_ASSIST = 21,
    HC_IRET = 23,
    HC_VCPU_OP = 24,
    HC_SET_SEGMENT_BASE = 25,
    HC_MMUEXT_OP = 26,
    HC_SCHED_OP = 29,
    HC_CALLBACK_OP = 30,
    HC_EVENT_CHANNEL_OP = 32,
    HC_PHYSDEV_OP = 33,
    HC_HVM_OP = 34,
};

/* Start of day */

struct start_info {
    char magic[32];
    u64 page_count;
    u64 shared_info; /* machine address */
    u32 flags;
    u64 store_mfn;
    u32 store_port;
    u64 console_mfn;
    u32 console_port;
    u64 table_base; /* this and the next addresses are virtual */
    u64 table_count;
    u64 p2m;
    u64 ramdisk, ramdisk_size;
    char cmdline[1024];
    u64 p2m_first_page, p2m_page_count;
};
ABI_SIZE(struct start_info, 1168);

/* ns = system_time + (((tsc - tsc_timestamp) << shift) * multiplier >> 32); shift may be < 0. */
struct vcpu_time {
    u32 version; /* odd while it changes */
    u64 tsc_timestamp;
    u64 system_time;
    u32 multiplier;
    int8_t shift;
    u8 flags;
};
#define TIME_STABLE        1
#define FIRST_TIME_VERSION 2 /* not 0, or a kernel would take its own blank copy for up to date */

struct vcpu_info {
    u8 upcall_pending;
    u8 upcall_mask;
    u64 pending_words; /* which words of shared_info.pending to look at */
    u64 cr2;
    u64 unused;
    struct vcpu_time time;
};
ABI_SIZE(struct vcpu_info, 64);

struct shared_info {
    struct vcpu_info vcpus[ABI_VCPUS];
    u64 pending[64];
    u64 mask[64];
    u32 wall_version, wall_seconds, wall_nanoseconds, wall_seconds_high; /* UTC at time 0 */
};
ABI_SIZE(struct shared_info, 3088);

struct console_ring {
    char in[1024];
    char out[2048];
    u32 in_consumed, in_produced;
    u32 out_consumed, out_produced;
};
enum { CONSOLE_WRITE = 0 };

#define XEN_VERSION (4 << 16 | 17) /* whose interface this follows */
enum {
    VERSION_NUMBER = 0,
    VERSION_EXTRA = 1,
    VERSION_COMPILER = 2,
    VERSION_CAPABILITIES = 3,
    VERSION_CHANGESET = 4,
    VERSION_RESERVED_START = 5,
    VERSION_FEATURES = 6,
    VERSION_PAGE_SIZE = 7,
    VERSION_HANDLE = 8,
    VERSION_COMMAND_LINE = 9,
};
struct feature_request {
    u32 index, bits;
};
enum { FEATURE_KEEP_ACCESSED_DIRTY = 5, FEATURE_GRANT_AVAILABLE_BITS = 7 };

enum { ASSIST_ENABLE = 0, ASSIST_DISABLE = 1 };
enum {
    ASSIST_4GB_SEGMENTS = 0,
    ASSIST_4GB_NOTIFY = 1,
    ASSIST_WRITABLE_TABLES = 2,
    ASSIST_EXTENDED_CR3 = 3,
    ASSIST_RUNSTATE_FLAG = 5,
};
enum { PHYSDEV_SET_IOPL = 6 };

struct multicall {
    u64 number;
    i64 result;
    u64 arguments[6];
};

/* Memory */

enum {
    MEMORY_LAST_FRAME = 2,
    MEMORY_CURRENT = 3, /* this and the next give pages */
    MEMORY_MAXIMUM = 4,
    MEMORY_MAP = 9,
    MEMORY_M2P = 12,
    MEMORY_LAST_PAGE = 14,
};
struct map_request {
    u32 count;
    u64 ranges; /* address of `count` of the following */
};
struct PACKED e820_range {
    u64 address, size;
    u32 type;
};
enum { RANGE_RAM = 1, RANGE_RESERVED = 2 };
struct m2p_place {
    u64 start, end, last_frame;
};

/* Traps and callbacks */

struct trap_info {
    u8 vector;
    u8 flags;
    u16 cs;
    u64 address;
};
#define TRAP_DPL         3
#define TRAP_MASK_EVENTS 4

enum { CALLBACK_REGISTER = 0, CALLBACK_UNREGISTER = 1 };
enum callback_type {
    CALLBACK_EVENT = 0,
    CALLBACK_FAILSAFE = 1,
    CALLBACK_SYSCALL = 2,
    CALLBACK_NMI = 4,
    CALLBACK_SYSENTER = 5,
    CALLBACK_SYSCALL32 = 7,
};
struct callback_request {
    u16 type;
    u16 flags;
    u64 address;
};
#define CALLBACK_MASK_EVENTS 1

/* What HC_IRET finds on the stack. */
struct iret_frame {
    u64 rax, r11, rcx, flags, rip, cs, rflags, rsp, ss;
};
#define IRET_FROM_SYSCALL 0x100 /* return on the flat selectors; rcx and r11 are lost */

enum { BASE_FS = 0, BASE_USER_GS = 1, BASE_KERNEL_GS = 2, BASE_USER_GS_SELECTOR = 3 };

/* Page tables */

struct mmu_update {
    u64 address; /* machine address, with the command in its low two bits */
    u64 value;
};
enum { MMU_WRITE = 0, MMU_WRITE_M2P = 1, MMU_WRITE_KEEP_AD = 2 };

struct mmuext_op {
    u32 command;
    u64 target; /* a frame or a virtual address */
    u64 extra;  /* a count, a frame to copy, or a pointer to a bitmap of vCPUs */
};
enum {
    MMUEXT_PIN_L1 = 0,
    MMUEXT_PIN_L2 = 1,
    MMUEXT_PIN_L3 = 2,
    MMUEXT_PIN_L4 = 3,
    MMUEXT_UNPIN = 4,
    MMUEXT_KERNEL_ROOT = 5,
    MMUEXT_FLUSH_LOCAL = 6,
    MMUEXT_INVLPG_LOCAL = 7,
    MMUEXT_FLUSH_MULTI = 8,
    MMUEXT_INVLPG_MULTI = 9,
    MMUEXT_FLUSH_ALL = 10,
    MMUEXT_INVLPG_ALL = 11,
    MMUEXT_SET_LDT = 13,
    MMUEXT_USER_ROOT = 15,
    MMUEXT_CLEAR_PAGE = 16,
    MMUEXT_COPY_PAGE = 17,
};

/* Flags of HC_UPDATE_VA_MAPPING. The bits above them may point to a bitmap of vCPUs. */
enum { VA_FLUSH = 1, VA_INVLPG = 2, VA_FLUSH_KIND = 3, VA_ALL_VCPUS = 4 };

/* vCPUs */

enum {
    VCPU_INITIALISE = 0,
    VCPU_UP = 1,
    VCPU_DOWN = 2,
    VCPU_IS_UP = 3,
    VCPU_GET_RUNSTATE = 4,
    VCPU_REGISTER_RUNSTATE = 5,
    VCPU_SET_PERIODIC = 6,
    VCPU_STOP_PERIODIC = 7,
    VCPU_SET_SINGLESHOT = 8,
    VCPU_STOP_SINGLESHOT = 9,
    VCPU_REGISTER_INFO = 10,
};

struct context_registers {
    u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    u64 unused;
    u64 rip, cs, rflags, rsp, ss;
    u64 es, ds, fs, gs; /* selectors fill only the low 16 bits */
};

struct vcpu_context {
    u8 fpu[512];
    u64 flags;
    struct context_registers registers;
    struct trap_info traps[256];
    u64 ldt_base, ldt_entries;
    u64 gdt_frames[16], gdt_entries;
    u64 kernel_ss, kernel_sp;
    u64 cr[8]; /* cr[3] is the kernel root and cr[1] the user root, as machine addresses */
    u64 dr[8];
    u64 event_callback, failsafe_callback, syscall_callback;
    u64 assists;
    u64 fs_base, gs_base_kernel, gs_base_user;
};
ABI_SIZE(struct vcpu_context, 5168);
enum {
    CONTEXT_FPU_VALID = 1,
    CONTEXT_IN_KERNEL = 4,
    CONTEXT_FAILSAFE_MASKS = 8,
    CONTEXT_SYSCALL_MASKS = 16,
};

enum runstate { RUN_RUNNING, RUN_RUNNABLE, RUN_BLOCKED, RUN_OFFLINE, RUN_STATES };
struct runstate_info {
    u32 state;
    u64 entered;
    u64 time[RUN_STATES];
};
#define RUNSTATE_UPDATING BIT(63) /* in `entered`, under ASSIST_RUNSTATE_FLAG */

struct singleshot_request {
    u64 deadline;
    u32 flags;
};
#define SINGLESHOT_FUTURE 1 /* ignored, as Xen now does: a deadline in the past fires at once */

/* Of the periodic timer, in nanoseconds. A PV vCPU starts with the second. */
#define SHORTEST_PERIOD 1000000
#define FIRST_PERIOD    10000000

struct vcpu_info_request {
    u64 mfn; /* from a PVH guest, its own page number */
    u32 offset, unused;
};

enum { SCHED_YIELD = 0, SCHED_BLOCK = 1, SCHED_SHUTDOWN = 2, SCHED_POLL = 3 };
enum shutdown_reason { SHUTDOWN_POWEROFF = 0, SHUTDOWN_REBOOT = 1, SHUTDOWN_CRASH = 3 };
struct poll_request {
    u64 ports; /* address of `count` u32s */
    u32 count;
    u64 deadline; /* 0 for none */
};
#define POLL_MAX_PORTS 128

/* Event channels */

enum {
    EVENT_BIND_VIRQ = 1,
    EVENT_CLOSE = 3,
    EVENT_SEND = 4,
    EVENT_STATUS = 5,
    EVENT_ALLOC_UNBOUND = 6,
    EVENT_BIND_IPI = 7,
    EVENT_UNMASK = 9,
};
enum { VIRQ_TIMER = 0, VIRQ_DEBUG = 1, VIRQ_COUNT };
#define EVENT_PORTS 4096
struct bind_virq_request {
    u32 virq, vcpu, port;
};
enum { STATUS_CLOSED = 0, STATUS_INTERDOMAIN = 2, STATUS_VIRQ = 4, STATUS_IPI = 5 };
struct status_request {
    u16 domain;
    u32 port;
    u32 status, vcpu;
    u32 detail[2]; /* the VIRQ, or the domain and the port at the other end */
};
struct bind_ipi_request {
    u32 vcpu, port;
};

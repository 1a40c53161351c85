/* What PVH guests have beyond kernel/abi/xen.h. docs/inside/pvh.md gives the meanings. */
#pragma once

#include "kernel/abi/xen.h"

/* Start of day. Addresses are the guest's physical ones. */

#define PVH_MAGIC 0x336ec578
struct pvh_start_info {
    u32 magic, version, flags, module_count;
    u64 modules, cmdline, rsdp, ranges;
    u32 range_count, unused;
};
struct pvh_module {
    u64 address, size, unused[2];
};
struct pvh_range {
    u64 address, size;
    u32 type, unused;
};

/* Xen's interface */

enum { FEATURE_TRANSLATED = 2, FEATURE_CALLBACK_VECTOR = 8, FEATURE_SAFE_CLOCK = 9 };

#define MSR_HYPERCALL_PAGE 0x40000000

enum { MEMORY_PLACE = 7, PLACE_SHARED_INFO = 0, PLACE_GRANTS = 1 };
struct place_request {
    u16 domain, unused;
    u32 what;
    u64 index, page;
};

/* As they come from 32-bit code. */
struct place_request_32 {
    u16 domain, unused;
    u32 what, index, page;
};
struct map_request_32 {
    u32 count, ranges;
};

enum { HVM_SET = 0, HVM_GET = 1, HVM_SET_UPCALL = 23 };
enum {
    PARAMETER_CALLBACK = 0,
    PARAMETER_STORE_PAGE = 1,
    PARAMETER_STORE_PORT = 2,
    PARAMETER_CONSOLE_PAGE = 17,
    PARAMETER_CONSOLE_PORT = 18,
};
struct parameter_request {
    u16 domain;
    u32 index;
    u64 value;
};
#define CALLBACK_BY_VECTOR (2UL << 56) /* plus the vector */

struct upcall_request {
    u32 vcpu;
    u8 vector;
};
#define LOWEST_UPCALL_VECTOR 16

/* For VCPU_INITIALISE. Registers are in the order of their encodings, and segments in this one. */
enum { CONTEXT_CS, CONTEXT_DS, CONTEXT_SS, CONTEXT_ES, CONTEXT_TR, CONTEXT_SEGMENTS };
enum { CONTEXT_32_BIT = 0, CONTEXT_64_BIT = 1 };
struct pvh_context {
    u32 mode, unused;
    union {
        struct {
            u32 registers[8], eip, eflags, cr0, cr3, cr4, unused;
            u64 efer;
            u32 bases[CONTEXT_SEGMENTS], limits[CONTEXT_SEGMENTS];
            u16 attributes[CONTEXT_SEGMENTS];
        } narrow;
        struct {
            u64 registers[8], rip, rflags, cr0, cr3, cr4, efer;
        } wide;
    };
};
ABI_SIZE(struct pvh_context, 128);

/* Ports */

#define PORT_SERIAL 0x3f8
#define PORT_SLEEP  0x600 /* ACPI's sleep control and status */
#define PORT_RESET  0x601
#define SLEEP_OFF   0x34 /* enter S5 */

/* A PC's other ways to reset: a command to the keyboard controller, and a jump to the firmware. */
#define PORT_KEYBOARD  0x64
#define KEYBOARD_RESET 0xfe
#define RESET_VECTOR   0xffff0

/* VT-x's numbers, as far as vmx.c uses them, under the names in volume 3 of the Intel SDM. */
#pragma once

#include "kernel/lib/base.h"

#define CR0_NW   BIT(29)
#define CR0_CD   BIT(30)
#define CR4_VMXE BIT(13)

#define DR6_B0_TO_B3 0xfUL

/* MSRs (section 24.7 and appendix A) */
#define IA32_FEATURE_CONTROL         0x03a
#define IA32_VMX_BASIC               0x480
#define IA32_VMX_MISC                0x485
#define IA32_VMX_PROCBASED_CTLS2     0x48b
#define IA32_VMX_EPT_VPID_CAP        0x48c
#define IA32_VMX_TRUE_PINBASED_CTLS  0x48d
#define IA32_VMX_TRUE_PROCBASED_CTLS 0x48e
#define IA32_VMX_TRUE_EXIT_CTLS      0x48f
#define IA32_VMX_TRUE_ENTRY_CTLS     0x490

#define FEATURE_CONTROL_LOCK            BIT(0)
#define FEATURE_CONTROL_VMX_OUTSIDE_SMX BIT(2)

#define VMX_BASIC_REVISION_IDENTIFIER  0x7fffffff
#define VMX_BASIC_TRUE_CTLS            BIT(55) /* the four TRUE MSRs exist */
#define VMX_MISC_PREEMPTION_TIMER_RATE 0x1f    /* it ticks as this bit of the TSC changes */

#define EPT_CAP_PAGE_WALK_LENGTH_4    BIT(6)
#define EPT_CAP_WRITE_BACK            BIT(14)
#define EPT_CAP_2MB_PAGES             BIT(16)
#define EPT_CAP_INVEPT                BIT(20)
#define EPT_CAP_SINGLE_CONTEXT_INVEPT BIT(25)
#define EPT_CAP_ALL_CONTEXT_INVEPT    BIT(26)

/* Pin-based VM-execution controls (section 25.6.1) */
#define PIN_EXTERNAL_INTERRUPT_EXITING    BIT(0)
#define PIN_NMI_EXITING                   BIT(3)
#define PIN_ACTIVATE_VMX_PREEMPTION_TIMER BIT(6)

/* Primary processor-based VM-execution controls (section 25.6.2) */
#define PRIMARY_INTERRUPT_WINDOW_EXITING    BIT(2)
#define PRIMARY_HLT_EXITING                 BIT(7)
#define PRIMARY_MWAIT_EXITING               BIT(10)
#define PRIMARY_RDPMC_EXITING               BIT(11)
#define PRIMARY_USE_TPR_SHADOW              BIT(21)
#define PRIMARY_UNCONDITIONAL_IO_EXITING    BIT(24)
#define PRIMARY_USE_MSR_BITMAPS             BIT(28)
#define PRIMARY_MONITOR_EXITING             BIT(29)
#define PRIMARY_PAUSE_EXITING               BIT(30)
#define PRIMARY_ACTIVATE_SECONDARY_CONTROLS BIT(31)

/* Secondary processor-based VM-execution controls (section 25.6.2) */
#define SECONDARY_ENABLE_EPT         BIT(1)
#define SECONDARY_ENABLE_RDTSCP      BIT(3)
#define SECONDARY_ENABLE_VPID        BIT(5)
#define SECONDARY_WBINVD_EXITING     BIT(6)
#define SECONDARY_UNRESTRICTED_GUEST BIT(7)
#define SECONDARY_PAUSE_LOOP_EXITING BIT(10)
#define SECONDARY_ENABLE_INVPCID     BIT(12)

/* VM-exit controls (section 25.7.1) */
#define EXIT_SAVE_DEBUG_CONTROLS     BIT(2)
#define EXIT_HOST_ADDRESS_SPACE_SIZE BIT(9)
#define EXIT_SAVE_IA32_EFER          BIT(20)
#define EXIT_LOAD_IA32_EFER          BIT(21)

/* VM-entry controls (section 25.8.1) */
#define ENTRY_LOAD_DEBUG_CONTROLS BIT(2)
#define ENTRY_IA32E_MODE_GUEST    BIT(9)
#define ENTRY_LOAD_IA32_EFER      BIT(15)

/* The MSR bitmaps (section 25.6.9): offsets in their page. High MSRs begin at 0xc0000000. */
#define MSR_BITMAP_LOW   0x000
#define MSR_BITMAP_HIGH  0x400
#define MSR_BITMAP_READ  0x000
#define MSR_BITMAP_WRITE 0x800

/* The EPT pointer (section 25.6.11), and an EPT entry that maps a page (section 29.3.2) */
#define MEMORY_TYPE_WRITE_BACK  6
#define EPTP_WRITE_BACK         MEMORY_TYPE_WRITE_BACK
#define EPTP_PAGE_WALK_LENGTH_4 (3 << 3)
#define EPT_WRITE_BACK          (MEMORY_TYPE_WRITE_BACK << 3)
#define EPT_IGNORE_PAT          BIT(6)

#define INVEPT_SINGLE_CONTEXT 1UL
#define INVEPT_ALL_CONTEXT    2UL

/* A segment's access rights (section 25.4.1) */
#define ACCESS_RIGHTS_DPL      (3 << 5)
#define ACCESS_RIGHTS_L        BIT(13)
#define ACCESS_RIGHTS_UNUSABLE BIT(16)

/* The interruptibility state (section 25.4.2) */
#define BLOCKING_BY_STI    BIT(0)
#define BLOCKING_BY_MOV_SS BIT(1)

/* The type that INT1 has in the VM-exit interruption information (section 25.9.2) */
#define PRIVILEGED_SOFTWARE_EXCEPTION (5 << 8)

/* Exit qualifications (section 28.2.1) */
#define CR_ACCESS_CONTROL_REGISTER(qualification) ((qualification)&0xf)
#define CR_ACCESS_GENERAL_REGISTER(qualification) ((qualification) >> 8 & 0xf)

#define IO_SIZE_OF_ACCESS(qualification) (((qualification)&0x7) + 1)
#define IO_PORT_NUMBER(qualification)    ((qualification) >> 16 & 0xffff)
#define IO_DIRECTION_IN                  BIT(3)
#define IO_STRING_INSTRUCTION            BIT(4)

/* Exit reasons (appendix C). A failed entry sets a bit above the basic reason. */
#define BASIC_EXIT_REASON 0xffff

enum vmx_exit_reason {
    REASON_EXCEPTION_OR_NMI = 0,
    REASON_EXTERNAL_INTERRUPT = 1,
    REASON_TRIPLE_FAULT = 2,
    REASON_INIT_SIGNAL = 3,
    REASON_INTERRUPT_WINDOW = 7,
    REASON_CPUID = 10,
    REASON_HLT = 12,
    REASON_INVD = 13,
    REASON_VMCALL = 18,
    REASON_CONTROL_REGISTER_ACCESS = 28,
    REASON_IO_INSTRUCTION = 30,
    REASON_RDMSR = 31,
    REASON_WRMSR = 32,
    REASON_PAUSE = 40,
    REASON_ENTRY_FAILURE_MACHINE_CHECK = 41,
    REASON_EPT_VIOLATION = 48,
    REASON_EPT_MISCONFIGURATION = 49,
    REASON_VMX_PREEMPTION_TIMER_EXPIRED = 52,
    REASON_WBINVD = 54,
    REASON_XSETBV = 55,
};

/* The encoding of a VMCS field (section 25.11.2) */
#define VMCS_FIELD(width, type, index) ((width) << 13 | (type) << 10 | (index) << 1)
#define VMCS_WIDTHS                    4
#define VMCS_TYPES                     4

/* Fields of the VMCS (appendix B) */
enum vmcs_field {
    /* 16 bits */
    VIRTUAL_PROCESSOR_IDENTIFIER = 0x0000,
    GUEST_ES_SELECTOR = 0x0800,
    GUEST_CS_SELECTOR = 0x0802,
    GUEST_SS_SELECTOR = 0x0804,
    HOST_CS_SELECTOR = 0x0c02,
    HOST_SS_SELECTOR = 0x0c04,
    HOST_TR_SELECTOR = 0x0c0c,

    /* 64 bits */
    ADDRESS_OF_MSR_BITMAPS = 0x2004,
    VIRTUAL_APIC_ADDRESS = 0x2012,
    EPT_POINTER = 0x201a,
    GUEST_PHYSICAL_ADDRESS = 0x2400,
    VMCS_LINK_POINTER = 0x2800,
    GUEST_IA32_EFER = 0x2806,
    HOST_IA32_EFER = 0x2c02,

    /* 32 bits */
    PIN_BASED_CONTROLS = 0x4000,
    PRIMARY_PROCESSOR_BASED_CONTROLS = 0x4002,
    EXCEPTION_BITMAP = 0x4004,
    VM_EXIT_CONTROLS = 0x400c,
    VM_ENTRY_CONTROLS = 0x4012,
    VM_ENTRY_INTERRUPTION_INFORMATION = 0x4016,
    VM_ENTRY_INSTRUCTION_LENGTH = 0x401a,
    SECONDARY_PROCESSOR_BASED_CONTROLS = 0x401e,
    PLE_GAP = 0x4020,
    PLE_WINDOW = 0x4022,
    VM_INSTRUCTION_ERROR = 0x4400,
    EXIT_REASON = 0x4402,
    VM_EXIT_INTERRUPTION_INFORMATION = 0x4404,
    IDT_VECTORING_INFORMATION = 0x4408,
    VM_EXIT_INSTRUCTION_LENGTH = 0x440c,
    GUEST_ES_LIMIT = 0x4800,
    GUEST_GDTR_LIMIT = 0x4810,
    GUEST_IDTR_LIMIT = 0x4812,
    GUEST_ES_ACCESS_RIGHTS = 0x4814,
    GUEST_CS_ACCESS_RIGHTS = 0x4816,
    GUEST_SS_ACCESS_RIGHTS = 0x4818,
    GUEST_LDTR_ACCESS_RIGHTS = 0x4820,
    GUEST_INTERRUPTIBILITY_STATE = 0x4824,
    VMX_PREEMPTION_TIMER_VALUE = 0x482e,

    /* Natural width */
    CR0_GUEST_HOST_MASK = 0x6000,
    CR4_GUEST_HOST_MASK = 0x6002,
    CR0_READ_SHADOW = 0x6004,
    CR4_READ_SHADOW = 0x6006,
    EXIT_QUALIFICATION = 0x6400,
    GUEST_CR0 = 0x6800,
    GUEST_CR3 = 0x6802,
    GUEST_CR4 = 0x6804,
    GUEST_ES_BASE = 0x6806,
    GUEST_DR7 = 0x681a,
    GUEST_RSP = 0x681c,
    GUEST_RIP = 0x681e,
    GUEST_RFLAGS = 0x6820,
    HOST_CR0 = 0x6c00,
    HOST_CR3 = 0x6c02,
    HOST_CR4 = 0x6c04,
    HOST_TR_BASE = 0x6c0a,
    HOST_GDTR_BASE = 0x6c0c,
    HOST_IDTR_BASE = 0x6c0e,
    HOST_RSP = 0x6c14,
    HOST_RIP = 0x6c16,
};

/* Each of ES's four fields is followed by that of the other segment registers, in this order. */
enum vmcs_segment {
    VMCS_ES,
    VMCS_CS,
    VMCS_SS,
    VMCS_DS,
    VMCS_FS,
    VMCS_GS,
    VMCS_LDTR,
    VMCS_TR,
};

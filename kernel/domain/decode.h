/* Decoding the few 64-bit instructions that the hypervisor emulates. */
#pragma once

#include "kernel/lib/base.h"

#define CODE_BYTES 16

#define ADDRESS_SIZE_PREFIX 0x67

#define TWO_BYTE(opcode) (0x100 | (opcode)) /* after 0f */

/* Intel SDM volume 2, appendix A. In a group, the ModRM byte chooses the instruction. */
enum opcode {
    OPCODE_OR_BYTE = 0x08,
    OPCODE_OR = 0x09,
    OPCODE_AND_BYTE = 0x20,
    OPCODE_AND = 0x21,
    OPCODE_GROUP_1_BYTE = 0x80, /* or, and, ... with an immediate */
    OPCODE_GROUP_1 = 0x81,
    OPCODE_GROUP_1_IMM8 = 0x83,
    OPCODE_XCHG = 0x87,
    OPCODE_MOV_BYTE = 0x88,
    OPCODE_MOV = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LOAD_RAX = 0xa1, /* these two have a whole address, and no ModRM byte */
    OPCODE_STORE_RAX = 0xa3,
    OPCODE_MOV_IMM_BYTE = 0xc6,
    OPCODE_MOV_IMM = 0xc7,
    OPCODE_INT = 0xcd,
    OPCODE_IN_IMM_BYTE = 0xe4,
    OPCODE_IN_IMM = 0xe5,
    OPCODE_OUT_IMM_BYTE = 0xe6,
    OPCODE_OUT_IMM = 0xe7,
    OPCODE_IN_DX_BYTE = 0xec,
    OPCODE_IN_DX = 0xed,
    OPCODE_OUT_DX_BYTE = 0xee,
    OPCODE_OUT_DX = 0xef,
    OPCODE_CLI = 0xfa,
    OPCODE_STI = 0xfb,
    OPCODE_GROUP_7 = TWO_BYTE(0x01), /* xsetbv, rdtscp, ... */
    OPCODE_CLTS = TWO_BYTE(0x06),
    OPCODE_WBINVD = TWO_BYTE(0x09),
    OPCODE_MOV_FROM_CR = TWO_BYTE(0x20),
    OPCODE_MOV_FROM_DR = TWO_BYTE(0x21),
    OPCODE_MOV_TO_CR = TWO_BYTE(0x22),
    OPCODE_MOV_TO_DR = TWO_BYTE(0x23),
    OPCODE_WRMSR = TWO_BYTE(0x30),
    OPCODE_RDTSC = TWO_BYTE(0x31),
    OPCODE_RDMSR = TWO_BYTE(0x32),
    OPCODE_SYSENTER = TWO_BYTE(0x34),
    OPCODE_BTS = TWO_BYTE(0xab),
    OPCODE_CMPXCHG = TWO_BYTE(0xb1),
    OPCODE_BTR = TWO_BYTE(0xb3),
    OPCODE_GROUP_8 = TWO_BYTE(0xba), /* bts, btr, ... with an immediate */
};

struct instruction {
    unsigned length;
    unsigned opcode;
    unsigned size; /* of the operands, in bytes */
    unsigned reg;  /* from the ModRM byte, with REX; some opcodes continue in its low bits */
    unsigned rm;   /* likewise; a register unless `memory` */
    bool memory;
    bool rex;
    u64 immediate; /* sign-extended */
};

/* Fails on an instruction that it does not know, or that runs past `size` bytes. */
bool decode(struct instruction *instruction, const u8 *code, unsigned size);

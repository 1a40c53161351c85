/*
 * Intel SDM volume 2, chapter 2:  prefixes  REX  opcode  ModRM  SIB  displacement  immediate
 * A memory operand's address is never worked out; the fault has already named it.
 */
#include "kernel/pv/decode.h"

#define MAX_LENGTH 15

enum form {
    KNOWN = 1,
    PREFIX = 2,
    MODRM = KNOWN | 4,
    REGISTERS = 8, /* the ModRM byte names two registers, whatever its mode bits say */
    BYTE = 16,
    IMM8 = 32,
    IMM = 64, /* as large as the operands, up to 4 bytes */
};

static const u8 forms[512] = {
    [0x26] = PREFIX,
    [0x2e] = PREFIX,
    [0x36] = PREFIX,
    [0x3e] = PREFIX,
    [0x64 ... 0x67] = PREFIX,
    [0xf0] = PREFIX,
    [0xf2] = PREFIX,
    [0xf3] = PREFIX,

    [0x08] = MODRM | BYTE,           /* or */
    [0x09] = MODRM,                  /* or */
    [0x20] = MODRM | BYTE,           /* and */
    [0x21] = MODRM,                  /* and */
    [0x80] = MODRM | BYTE | IMM8,    /* or, and, ... */
    [0x81] = MODRM | IMM,            /* or, and, ... */
    [0x83] = MODRM | IMM8,           /* or, and, ... */
    [0x87] = MODRM,                  /* xchg */
    [0x88] = MODRM | BYTE,           /* mov */
    [0x89] = MODRM,                  /* mov */
    [0xc6] = MODRM | BYTE | IMM8,    /* mov */
    [0xc7] = MODRM | IMM,            /* mov */
    [TWO_BYTE(0xab)] = MODRM,        /* bts */
    [TWO_BYTE(0xb1)] = MODRM,        /* cmpxchg */
    [TWO_BYTE(0xb3)] = MODRM,        /* btr */
    [TWO_BYTE(0xba)] = MODRM | IMM8, /* bts, btr, ... */

    [0xcd] = KNOWN | IMM8,                                  /* int */
    [0xe4] = KNOWN | BYTE | IMM8,                           /* in */
    [0xe5] = KNOWN | IMM8,                                  /* in */
    [0xe6] = KNOWN | BYTE | IMM8,                           /* out */
    [0xe7] = KNOWN | IMM8,                                  /* out */
    [0xec] = KNOWN | BYTE,                                  /* in */
    [0xed] = KNOWN,                                         /* in */
    [0xee] = KNOWN | BYTE,                                  /* out */
    [0xef] = KNOWN,                                         /* out */
    [0xfa] = KNOWN,                                         /* cli */
    [0xfb] = KNOWN,                                         /* sti */
    [TWO_BYTE(0x01)] = MODRM,                               /* xsetbv, rdtscp, ... */
    [TWO_BYTE(0x06)] = KNOWN,                               /* clts */
    [TWO_BYTE(0x09)] = KNOWN,                               /* wbinvd */
    [TWO_BYTE(0x20)... TWO_BYTE(0x23)] = MODRM | REGISTERS, /* mov from and to CRn and DRn */
    [TWO_BYTE(0x30)... TWO_BYTE(0x32)] = KNOWN,             /* wrmsr, rdtsc, rdmsr */
};

enum { REX_B = 1, REX_R = 4, REX_W = 8 };

/* Past the end it reads zeros, and the length then gives it away. */
struct reader {
    const u8 *code;
    unsigned size, at;
};

static inline u8 next(struct reader *reader)
{
    return reader->at++ < reader->size ? reader->code[reader->at - 1] : 0;
}

static inline void read_modrm(struct instruction *instruction, struct reader *reader, u8 rex,
                              u8 form)
{
    u8 modrm = next(reader), mode = modrm >> 6, base = modrm & 7;

    instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
    instruction->rm = base | (rex & REX_B ? 8 : 0);
    instruction->memory = mode != 3 && !(form & REGISTERS);
    if (!instruction->memory)
        return;
    if (base == 4)
        base = next(reader) & 7;
    reader->at += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static inline u64 read_immediate(struct reader *reader, unsigned size)
{
    u64 value = 0;

    for (unsigned i = 0; i < size; i++)
        value |= (u64)next(reader) << 8 * i;
    return (i64)(value << (64 - 8 * size)) >> (64 - 8 * size);
}

bool decode(struct instruction *instruction, const u8 *code, unsigned size)
{
    struct reader reader = {code, MIN(size, MAX_LENGTH), 0};
    unsigned opcode, operand_size = 4;
    u8 rex = 0;

    /* A REX prefix counts only right before the opcode. */
    while ((forms[opcode = next(&reader)] & PREFIX) || (opcode & 0xf0) == 0x40) {
        rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
        if (opcode == 0x66)
            operand_size = 2;
    }
    if (opcode == 0x0f)
        opcode = TWO_BYTE(next(&reader));

    u8 form = forms[opcode];
    *instruction = (struct instruction){.opcode = opcode, .rex = rex};
    instruction->size = form & BYTE ? 1 : rex & REX_W ? 8 : operand_size;
    if ((form & MODRM) == MODRM)
        read_modrm(instruction, &reader, rex, form);
    if (form & (IMM8 | IMM))
        instruction->immediate =
            read_immediate(&reader, form & IMM8 ? 1 : MIN(instruction->size, 4));
    instruction->length = reader.at;
    return (form & KNOWN) && reader.at <= reader.size;
}

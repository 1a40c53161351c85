/*
 * Intel SDM volume 2, chapter 2:  prefixes  REX  opcode  ModRM  SIB  displacement  immediate
 * A memory operand's address is never worked out; the fault has already named it.
 */
#include "kernel/domain/decode.h"

#define MAX_LENGTH 15

enum form {
    KNOWN = 1,
    PREFIX = 2,
    MODRM = KNOWN | 4,
    REGISTERS = 8, /* the ModRM byte names two registers, whatever its mode bits say */
    BYTE = 16,
    IMM8 = 32,
    IMM = 64, /* as large as the operands, up to 4 bytes */
    ADDRESS = 128,
};

static const u8 forms[512] = {
    [0x26] = PREFIX,          /* es */
    [0x2e] = PREFIX,          /* cs */
    [0x36] = PREFIX,          /* ss */
    [0x3e] = PREFIX,          /* ds */
    [0x64 ... 0x67] = PREFIX, /* fs, gs, operand size, address size */
    [0xf0] = PREFIX,          /* lock */
    [0xf2] = PREFIX,          /* repne */
    [0xf3] = PREFIX,          /* rep */

    [OPCODE_OR_BYTE] = MODRM | BYTE,
    [OPCODE_OR] = MODRM,
    [OPCODE_AND_BYTE] = MODRM | BYTE,
    [OPCODE_AND] = MODRM,
    [OPCODE_GROUP_1_BYTE] = MODRM | BYTE | IMM8,
    [OPCODE_GROUP_1] = MODRM | IMM,
    [OPCODE_GROUP_1_IMM8] = MODRM | IMM8,
    [OPCODE_XCHG] = MODRM,
    [OPCODE_MOV_BYTE] = MODRM | BYTE,
    [OPCODE_MOV] = MODRM,
    [OPCODE_LOAD] = MODRM,
    [OPCODE_LOAD_RAX] = KNOWN | ADDRESS,
    [OPCODE_STORE_RAX] = KNOWN | ADDRESS,
    [OPCODE_MOV_IMM_BYTE] = MODRM | BYTE | IMM8,
    [OPCODE_MOV_IMM] = MODRM | IMM,
    [OPCODE_BTS] = MODRM,
    [OPCODE_CMPXCHG] = MODRM,
    [OPCODE_BTR] = MODRM,
    [OPCODE_GROUP_8] = MODRM | IMM8,

    [OPCODE_INT] = KNOWN | IMM8,
    [OPCODE_IN_IMM_BYTE] = KNOWN | BYTE | IMM8,
    [OPCODE_IN_IMM] = KNOWN | IMM8,
    [OPCODE_OUT_IMM_BYTE] = KNOWN | BYTE | IMM8,
    [OPCODE_OUT_IMM] = KNOWN | IMM8,
    [OPCODE_IN_DX_BYTE] = KNOWN | BYTE,
    [OPCODE_IN_DX] = KNOWN,
    [OPCODE_OUT_DX_BYTE] = KNOWN | BYTE,
    [OPCODE_OUT_DX] = KNOWN,
    [OPCODE_CLI] = KNOWN,
    [OPCODE_STI] = KNOWN,
    [OPCODE_GROUP_7] = MODRM,
    [OPCODE_CLTS] = KNOWN,
    [OPCODE_WBINVD] = KNOWN,
    [OPCODE_MOV_FROM_CR... OPCODE_MOV_TO_DR] = MODRM | REGISTERS,
    [OPCODE_WRMSR... OPCODE_RDMSR] = KNOWN,
    [OPCODE_SYSENTER] = KNOWN,
};

#define OPERAND_SIZE_PREFIX 0x66
#define TWO_BYTE_ESCAPE     0x0f

#define IS_REX(byte) (((byte)&0xf0) == 0x40)
enum { REX_B = 1, REX_R = 4, REX_W = 8 };

/* A ModRM byte is mod:2 reg:3 rm:3. A SIB byte's base lies where rm does. */
enum { MOD_DISP8 = 1, MOD_DISP32 = 2, MOD_REGISTER = 3 };
enum { BASE_IN_SIB = 4, BASE_DISP32 = 5 };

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
    instruction->memory = mode != MOD_REGISTER && !(form & REGISTERS);
    if (!instruction->memory)
        return;
    if (base == BASE_IN_SIB)
        base = next(reader) & 7;
    reader->at += mode == MOD_DISP8 ? 1 : mode == MOD_DISP32 || base == BASE_DISP32 ? 4 : 0;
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
    unsigned opcode, operand_size = 4, address_size = 8;
    u8 rex = 0;

    /* A REX prefix counts only right before the opcode. */
    while ((forms[opcode = next(&reader)] & PREFIX) || IS_REX(opcode)) {
        rex = IS_REX(opcode) ? opcode : 0;
        if (opcode == OPERAND_SIZE_PREFIX)
            operand_size = 2;
        if (opcode == ADDRESS_SIZE_PREFIX)
            address_size = 4;
    }
    if (opcode == TWO_BYTE_ESCAPE)
        opcode = TWO_BYTE(next(&reader));

    u8 form = forms[opcode];
    *instruction = (struct instruction){.opcode = opcode, .rex = rex};
    instruction->size = form & BYTE ? 1 : rex & REX_W ? 8 : operand_size;
    if ((form & MODRM) == MODRM)
        read_modrm(instruction, &reader, rex, form);
    if (form & ADDRESS) {
        instruction->memory = true;
        reader.at += address_size;
    }
    if (form & (IMM8 | IMM))
        instruction->immediate =
            read_immediate(&reader, form & IMM8 ? 1 : MIN(instruction->size, 4));
    instruction->length = reader.at;
    return (form & KNOWN) && reader.at <= reader.size;
}

/*
 * Any bytes decode from their own length alone; and an instruction that is put
 * together by the manual's rules (Intel SDM volume 2, chapter 2) comes apart again.
 */
#include "kernel/domain/decode.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>

#define LONGEST 15

/* In the notation of the manual's opcode map: E is a ModRM operand, R a register in its place,
 * and O an address. */
static const struct row {
    unsigned opcode;
    const char *operands;
} rows[] = {
    {0x08, "Eb"},    {0x09, "Ev"},     {0x20, "Eb"}, {0x21, "Ev"},    {0x80, "Eb,Ib"},
    {0x81, "Ev,Iz"}, {0x83, "Ev,Ib"},  {0x87, "Ev"}, {0x88, "Eb"},    {0x89, "Ev"},
    {0xc6, "Eb,Ib"}, {0xc7, "Ev,Iz"},  {0xcd, "Ib"}, {0xe4, "AL,Ib"}, {0xe5, "Ib"},
    {0xe6, "AL,Ib"}, {0xe7, "Ib"},     {0xec, "AL"}, {0xed, ""},      {0xee, "AL"},
    {0xef, ""},      {0xfa, ""},       {0xfb, ""},   {0x101, "Ev"},   {0x106, ""},
    {0x109, ""},     {0x120, "R"},     {0x121, "R"}, {0x122, "R"},    {0x123, "R"},
    {0x130, ""},     {0x131, ""},      {0x132, ""},  {0x1ab, "Ev"},   {0x1b1, "Ev"},
    {0x1b3, "Ev"},   {0x1ba, "Ev,Ib"}, {0x8b, "Ev"}, {0xa1, "Ov"},    {0xa3, "Ov"},
    {0x134, ""},
};

struct code {
    u8 bytes[32];
    struct instruction meant;
    u8 rex;
    bool short_address;
};

static bool same(const struct instruction *a, const struct instruction *b)
{
    return a->length == b->length && a->opcode == b->opcode && a->size == b->size &&
           a->reg == b->reg && a->rm == b->rm && a->memory == b->memory && a->rex == b->rex &&
           a->immediate == b->immediate;
}

static bool decodes(struct instruction *instruction, const u8 *bytes, unsigned size)
{
    u8 *copy = copy_of(bytes, size);
    bool known = decode(instruction, copy, size);

    free(copy);
    return known;
}

static void check_bytes(const u8 *bytes, unsigned size)
{
    struct instruction whole, exact;

    if (!decodes(&whole, bytes, size))
        return;
    ASSERT(whole.length >= 1 && whole.length <= MIN(size, LONGEST));
    ASSERT(whole.reg < 16 && whole.rm < 16);
    ASSERT(decodes(&exact, bytes, whole.length) && same(&whole, &exact));
    ASSERT(!decodes(&exact, bytes, whole.length - 1));
}

static u64 put(struct code *code, u64 value, unsigned size)
{
    memcpy(code->bytes + code->meant.length, &value, size);
    code->meant.length += size;
    return value;
}

static void put_prefixes(struct code *code, struct input *input)
{
    static const u8 legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};

    for (u64 left = take(input, 1) % 16; left; left--) {
        u8 choice = take(input, 1);

        code->rex = choice & 0x80 ? 0x40 | choice % 16 : 0;

        u8 prefix = put(code, code->rex ? code->rex : legacy[choice % COUNT_OF(legacy)], 1);
        if (prefix == 0x66)
            code->meant.size = 2;
        code->short_address |= prefix == 0x67;
    }
    code->meant.rex = code->rex;
    if (code->rex & 8)
        code->meant.size = 8;
}

static void put_modrm(struct code *code, struct input *input, bool may_be_memory)
{
    u8 modrm = put(code, take(input, 1), 1), mode = modrm / 64, rm = modrm % 8;

    code->meant.reg = modrm / 8 % 8 + (code->rex & 4) * 2;
    code->meant.rm = rm + (code->rex & 1) * 8;
    code->meant.memory = may_be_memory && mode != 3;
    if (!code->meant.memory)
        return;

    bool no_base = rm == 4 ? put(code, take(input, 1), 1) % 8 == 5 : rm == 5;
    const unsigned displacements[] = {no_base ? 4 : 0, 1, 4};
    put(code, take(input, displacements[mode]), displacements[mode]);
}

static void check_encoded(struct input *input)
{
    const struct row *row = &rows[take(input, 1) % COUNT_OF(rows)];
    struct code code = {.meant = {.opcode = row->opcode, .size = 4}};
    struct instruction found;

    put_prefixes(&code, input);
    if (strstr(row->operands, "Eb") || strstr(row->operands, "AL"))
        code.meant.size = 1;
    put(&code, 0x0f, row->opcode > 0xff);
    put(&code, row->opcode, 1);
    if (strpbrk(row->operands, "ER"))
        put_modrm(&code, input, row->operands[0] == 'E');
    if (strchr(row->operands, 'O')) {
        code.meant.memory = true;
        put(&code, take(input, 8), code.short_address ? 4 : 8);
    }
    if (strstr(row->operands, "Ib"))
        code.meant.immediate = put(&code, (u64)(int8_t)take(input, 1), 1);
    else if (strstr(row->operands, "Iz"))
        code.meant.immediate = code.meant.size == 2 ? put(&code, (int16_t)take(input, 2), 2)
                                                    : put(&code, (i32)take(input, 4), 4);

    ASSERT(decodes(&found, code.bytes, sizeof(code.bytes)) == (code.meant.length <= LONGEST));
    ASSERT(code.meant.length > LONGEST || same(&found, &code.meant));
    check_bytes(code.bytes, code.meant.length);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    check_bytes(data, MIN(size, CODE_BYTES));
    check_encoded(&(struct input){data, size});
    return 0;
}

#include "kernel/pvh/access.h"
#include "kernel/pvh/opcodes.h"

#define MMIO_SERIAL 0xfe000000UL
#define MMIO_STRIDE 4UL

#define PREFIX_16_BIT 0x66
#define MMIO_REX_W    0x08
#define MMIO_REX_R    0x04

/* Bit 0 of each is set for an operand of more than a byte. */
enum { MOV_STORE = 0x88, MOV_LOAD = 0x8a, MOV_IMMEDIATE = 0xc6 };

struct mov {
    const struct pvh_vcpu *pvh;
    unsigned length;
    bool bad;
    u8 kind, rex, size, number, immediate;
};

static u8 next_byte(struct mov *mov)
{
    u8 byte = 0;

    mov->bad |= mov->length == LONGEST_INSTRUCTION ||
                !pvh_fetch(mov->pvh, mov->pvh->registers.rip + mov->length++, &byte);
    return byte;
}

/* Gives the lowest byte. */
static u8 next_number(struct mov *mov, unsigned size)
{
    u8 lowest = size ? next_byte(mov) : 0;

    for (unsigned i = 1; i < size; i++)
        next_byte(mov);
    return lowest;
}

/* The exit has given the address, so only its length matters. */
static void skip_address(struct mov *mov, unsigned mod, unsigned rm)
{
    unsigned base = rm == 4 ? next_byte(mov) & 7 : rm;

    next_number(mov, mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

static bool decode_mov(struct mov *mov)
{
    u8 byte = next_byte(mov);

    for (mov->size = 4; byte == PREFIX_16_BIT; byte = next_byte(mov))
        mov->size = 2;
    if ((byte & REX_MASK) == REX) {
        mov->rex = byte;
        byte = next_byte(mov);
    }
    mov->kind = byte & ~1;
    mov->size = !(byte & 1) ? 1 : mov->rex & MMIO_REX_W ? 8 : mov->size;

    u8 modrm = next_byte(mov), mod = modrm >> 6, reg = modrm >> 3 & 7;
    mov->number = reg + (mov->rex & MMIO_REX_R ? 8 : 0);
    skip_address(mov, mod, modrm & MODRM_RM);
    if (mov->kind == MOV_IMMEDIATE)
        mov->immediate = next_number(mov, MIN(mov->size, 4));
    return !mov->bad && mod != 3 &&
           (mov->kind == MOV_STORE || mov->kind == MOV_LOAD || (mov->kind == MOV_IMMEDIATE && !reg));
}

/* Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3. */
static u8 *operand_of(struct pvh_vcpu *pvh, const struct mov *mov)
{
    bool high = mov->size == 1 && !mov->rex && mov->number >= 4;

    return (u8 *)register_numbered(&pvh->registers, mov->number - 4 * high) + high;
}

static unsigned bytes_written(const struct mov *mov)
{
    return mov->size == 4 ? 8 : mov->size;
}

static bool emulate_mmio(struct pvh_vcpu *pvh, u64 address)
{
    u64 offset = (address - MMIO_SERIAL) / MMIO_STRIDE;
    struct mov mov = {.pvh = pvh};

    if (offset >= pvh_serial_port.ports || address % MMIO_STRIDE || !(pvh->efer & EFER_LMA) ||
        !decode_mov(&mov))
        return false;

    u8 *operand = operand_of(pvh, &mov);
    if (mov.kind == MOV_LOAD) {
        u64 value = pvh_serial_port.read(pvh, offset);

        memcpy(operand, &value, bytes_written(&mov));
    } else {
        pvh_serial_port.write(pvh, offset, mov.kind == MOV_STORE ? *operand : mov.immediate);
    }
    step_over(pvh, mov.length);
    pvh->vcpu->thread.count.emulations++;
    return true;
}

/* A student adds a branch for this. */
void pvh_handle(struct pvh_vcpu *pvh, struct exit exit)
{
    if (exit.cause == CAUSE_NESTED_FAULT && emulate_mmio(pvh, exit.address))
        exit.cause = CAUSE_NONE;
    shipped_pvh_handle(pvh, exit);
}

/*
 * Only the local APIC answers. The rest reads as ones, so that a kernel that probes finds nothing.
 * The guest may have changed the instruction since it faulted, and then misleads only itself.
 */
#include "kernel/pvh/mmio.h"
#include "kernel/domain/decode.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/vapic.h"

/*
 * With 32-bit addresses, the moves of 64-bit code are those of 32-bit code. Segments must be flat.
 */
static bool fetch(const struct pvh_vcpu *pvh, struct instruction *instruction)
{
    u8 code[CODE_BYTES] = {ADDRESS_SIZE_PREFIX};
    unsigned added = !(pvh->efer & EFER_LMA), size = added;

    while (size < CODE_BYTES && pvh_fetch(pvh, pvh->registers.rip + size - added, &code[size]))
        size++;
    if (!decode(instruction, code, size))
        return false;
    instruction->length -= added;
    return instruction->memory;
}

unsigned pvh_emulate_mmio(struct pvh_vcpu *pvh, u64 address)
{
    struct instruction instruction;

    if (!(pvh->cr0 & CR0_PE) || !fetch(pvh, &instruction) || instruction.size < sizeof(u32))
        return 0;

    unsigned opcode = instruction.opcode, offset = address % PAGE_SIZE;
    bool loads = opcode == OPCODE_LOAD || opcode == OPCODE_LOAD_RAX || opcode == OPCODE_XCHG;
    bool stores = opcode == OPCODE_MOV || opcode == OPCODE_STORE_RAX || opcode == OPCODE_XCHG ||
                  opcode == OPCODE_MOV_IMM;
    bool is_apic = address - offset == APIC_USUAL_ADDRESS;
    u64 *operand = register_numbered(&pvh->registers, instruction.reg);
    u64 old = is_apic ? pvh_apic_load(pvh, offset) : UINT64_MAX;

    if (stores && is_apic)
        pvh_apic_store(pvh, offset, opcode == OPCODE_MOV_IMM ? instruction.immediate : *operand);
    if (loads)
        *operand = instruction.size == sizeof(u32) ? (u32)old : old;
    return loads || stores ? instruction.length : 0;
}

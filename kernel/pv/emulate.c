/* Instructions that a kernel expects to work, and that fault in ring 3. */
#include "kernel/domain/cpuid.h"
#include "kernel/pv/access.h"

#define GUEST_CR0 (CR0_PE | CR0_MP | CR0_ET | CR0_NE | CR0_WP | CR0_AM | CR0_PG)

static bool read_control(struct pv_vcpu *pv, unsigned number, u64 *value)
{
    if (number == 0)
        *value = GUEST_CR0 | (pv->task_switched ? CR0_TS : 0);
    else if (number == 2)
        *value = READ_ONCE(pv->vcpu->info->cr2);
    else if (number == 3)
        *value = pte_make(pv_mmu(pv)->root[MODE_KERNEL], 0);
    else if (number == 4)
        *value = pv->cr4;
    else
        return false;
    return true;
}

static bool write_control(struct pv_vcpu *pv, unsigned number, u64 value)
{
    long error = 0;

    if (number == 0) {
        pv_set_task_switched(pv, value & CR0_TS);
    } else if (number == 2) {
        WRITE_ONCE(pv->vcpu->info->cr2, value);
    } else if (number == 3) {
        domain_lock(pv->vcpu);
        error = pv_set_kernel_root(pv, value >> PAGE_SHIFT);
        domain_unlock(pv->vcpu);
    } else if (number == 4) {
        pv_set_cr4(pv, value);
    } else {
        return false;
    }
    return !error;
}

static bool give_pair(struct registers *registers, u64 value)
{
    registers->rax = (u32)value;
    registers->rdx = value >> 32;
    return true;
}

/* In group 7, the whole ModRM byte chooses the instruction. */
enum { MODRM_NO_MEMORY = 0xc0, MODRM_XSETBV = 0xd1, MODRM_RDTSCP = 0xf9 };

static bool emulate_group_7(struct pv_vcpu *pv, const struct instruction *instruction, u64 pair)
{
    unsigned modrm =
        instruction->memory ? 0 : MODRM_NO_MEMORY | instruction->reg << 3 | instruction->rm;

    if (modrm == MODRM_XSETBV)
        return (u32)pv->registers.rcx == 0 && fpu_set_xcr0(&pv->fpu, pair);
    if (modrm != MODRM_RDTSCP)
        return false;
    pv->registers.rcx = pv->fpu.tsc_aux;
    return give_pair(&pv->registers, read_tsc());
}

/* No device answers, at any privilege level. */
bool pv_emulate_ports(struct pv_vcpu *pv, const struct instruction *instruction)
{
    struct registers *r = &pv->registers;

    if (pv->iopl < (pv_in_user_mode(pv) ? RING_3 : KERNEL_RING))
        return false;
    switch (instruction->opcode) {
    case OPCODE_IN_IMM_BYTE:
    case OPCODE_IN_IMM:
    case OPCODE_IN_DX_BYTE:
    case OPCODE_IN_DX:
        r->rax = instruction->size >= 4 ? UINT32_MAX : r->rax | (BIT(8 * instruction->size) - 1);
        return true;
    case OPCODE_OUT_IMM_BYTE:
    case OPCODE_OUT_IMM:
    case OPCODE_OUT_DX_BYTE:
    case OPCODE_OUT_DX:
    case OPCODE_CLI:
    case OPCODE_STI:
        return true;
    default:
        return false;
    }
}

static bool emulate(struct pv_vcpu *pv, const struct instruction *instruction)
{
    struct registers *r = &pv->registers;
    u64 value;

    /* Linux reads a segment's base at each switch of process. */
    if (likely(instruction->opcode == OPCODE_RDMSR))
        return pv_read_msr(pv, r->rcx, &value) && give_pair(r, value);

    u64 pair = r->rdx << 32 | (u32)r->rax, *operand = register_numbered(r, instruction->rm);
    switch (instruction->opcode) {
    case OPCODE_WBINVD:
        return true;
    case OPCODE_GROUP_7:
        return emulate_group_7(pv, instruction, pair);
    case OPCODE_CLTS:
        pv_set_task_switched(pv, false);
        return true;
    case OPCODE_MOV_FROM_CR:
        return read_control(pv, instruction->reg, operand);
    case OPCODE_MOV_FROM_DR:
        return !pv_get_debug_register(pv, instruction->reg, operand);
    case OPCODE_MOV_TO_CR:
        return write_control(pv, instruction->reg, *operand);
    case OPCODE_MOV_TO_DR:
        return !pv_set_debug_register(pv, instruction->reg, *operand);
    case OPCODE_WRMSR:
        return pv_write_msr(pv, r->rcx, pair);
    case OPCODE_RDTSC: /* under CR4.TSD, which is meant for user mode */
        return give_pair(r, read_tsc());
    default:
        return pv_emulate_ports(pv, instruction);
    }
}

/* A move to or from a debug register that does not exist gives #UD, not #GP. */
static NOINLINE bool raise_if_undefined(struct pv_vcpu *pv, const struct instruction *instruction)
{
    u64 value;

    if ((instruction->opcode != OPCODE_MOV_FROM_DR && instruction->opcode != OPCODE_MOV_TO_DR) ||
        !pv_get_debug_register(pv, instruction->reg, &value))
        return false;
    pv_raise(pv, TRAP_BAD_OPCODE, 0);
    return true;
}

bool pv_emulate_privileged(struct pv_vcpu *pv)
{
    const struct instruction *instruction = guest_decode(pv);

    if (!instruction)
        return false;
    if (!emulate(pv, instruction))
        return raise_if_undefined(pv, instruction);
    guest_retire(pv, instruction->length);
    return true;
}

bool pv_emulate_cpuid(struct pv_vcpu *pv)
{
    static const char request[] = EMULATE_PREFIX "\x0f\xa2";
    const unsigned length = sizeof(request) - 1;
    u8 code[CODE_BYTES];

    if (guest_fetch_code(pv, &code) < length || memcmp(code, request, length) != 0)
        return false;
    vcpu_cpuid(pv->vcpu, &pv->registers);
    guest_retire(pv, length);
    return true;
}

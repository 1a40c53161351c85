/* A PV vCPU's control and debug registers. All are switched eagerly. */
#include "kernel/pv/pv.h"

#define DR7_READS    0x22220000UL /* each without the bit below it watches a port */
#define DR7_WRITABLE 0xffff03ffUL /* not GD, which would trap our own accesses */

#define CR4_ALWAYS (CR4_PAE | CR4_MCE | CR4_OSFXSR | CR4_OSXMMEXCPT)
#define CR4_REAL   (CR4_TSD | CR4_FSGSBASE) /* the guest's bits that reach the CPU */

void pv_state_init(struct pv_vcpu *pv)
{
    fpu_init(&pv->fpu, &pv->vcpu->domain->arena);
    pv->cr4 = CR4_ALWAYS;
    pv->iopl = KERNEL_RING;
    pv->dr[6] = DR6_CLEAR;
    pv->dr[7] = DR7_CLEAR;
}

static void set_real_task_switched(bool set)
{
    write_cr0((read_cr0() & ~CR0_TS) | (set ? CR0_TS : 0));
}

void pv_set_task_switched(struct pv_vcpu *pv, bool set)
{
    if (set != pv->task_switched)
        set_real_task_switched(set);
    pv->task_switched = set;
}

void pv_set_cr4(struct pv_vcpu *pv, u64 value)
{
    const u64 writable = CR4_TSD | CR4_DE | (features.xsave ? CR4_OSXSAVE : 0) |
                         (features.fsgsbase ? CR4_FSGSBASE : 0);

    pv->cr4 = CR4_ALWAYS | (value & writable);
    if (pv_is_running(pv))
        mmu_change_cr4(pv_mmu(pv), CR4_REAL, pv->cr4 & CR4_REAL);
}

static void load_debug_registers(const struct pv_vcpu *pv)
{
    write_breakpoints(pv->dr);
    write_dr7(pv->dr[7]);
}

/* Unless CR4.DE is set, 4 and 5 are other numbers for DR6 and DR7. Negative if there is none. */
static long debug_register_named(const struct pv_vcpu *pv, u64 number)
{
    if (number == 4 || number == 5)
        return pv->cr4 & CR4_DE ? -E_NODEV : (long)number + 2;
    return number < COUNT_OF(pv->dr) ? (long)number : -E_INVAL;
}

long pv_get_debug_register(const struct pv_vcpu *pv, u64 number, u64 *value)
{
    long index = debug_register_named(pv, number);

    if (index < 0)
        return index;
    *value = pv->dr[index];
    return 0;
}

long pv_set_debug_register(struct pv_vcpu *pv, u64 number, u64 value)
{
    bool was_enabled = pv->dr[7] & DR7_ENABLED;
    long index = debug_register_named(pv, number);

    if (index < 0)
        return index;
    if (index < 4) {
        if (is_reserved(value) || !is_canonical(value))
            return -E_PERM;
    } else if (index == 6 && value <= UINT32_MAX) {
        value = DR6_CLEAR | (value & DR6_CAUSES);
    } else if (index == 7 && value <= UINT32_MAX) {
        if ((value & DR7_GD) || (value & ~(value << 1) & DR7_READS))
            return -E_PERM;
        value = DR7_CLEAR | (value & DR7_WRITABLE);
    } else {
        return -E_INVAL;
    }
    pv->dr[index] = value;
    if (pv_is_running(pv) && (was_enabled || (pv->dr[7] & DR7_ENABLED)))
        load_debug_registers(pv);
    return 0;
}

void pv_state_save(struct pv_vcpu *pv)
{
    if (pv->dr[7] & DR7_ENABLED) {
        write_dr7(DR7_CLEAR);
        write_dr6(DR6_CLEAR);
    }
    if (pv->task_switched)
        set_real_task_switched(false);
    fpu_save(&pv->fpu);
}

void pv_state_restore(struct pv_vcpu *pv)
{
    fpu_restore(&pv->fpu);
    if (pv->task_switched)
        set_real_task_switched(true);
    mmu_change_cr4(pv_mmu(pv), CR4_REAL, pv->cr4 & CR4_REAL);
    if (pv->dr[7] & DR7_ENABLED)
        load_debug_registers(pv);
}

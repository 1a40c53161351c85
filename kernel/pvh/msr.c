#include "kernel/pvh/msr.h"
#include "kernel/abi/kvm.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/vapic.h"
#include "kernel/speculation.h"

/* Memory types (Intel SDM volume 3, sections 12.11 and 12.12). Only the PAT has the last. */
enum { TYPE_UC = 0, TYPE_WC = 1, TYPE_WT = 4, TYPE_WP = 5, TYPE_WB = 6, TYPE_UC_MINUS = 7 };
#define MTRR_ENABLE       BIT(11) /* in the default type; in a range's mask it means "valid" */
#define MTRR_FIXED_ENABLE BIT(10)
#define MTRR_CAP_WC       BIT(10)

void pvh_msrs_init(struct pvh_vcpu *pvh)
{
    pvh->apic_base = APIC_USUAL_BASE | APIC_BASE_X2APIC | (pvh->vcpu->id ? 0 : APIC_BASE_BOOT_CPU);
    pvh->plain = (struct plain_msrs){
        .pat = PAT_AT_RESET,
        .mtrr_default = MTRR_ENABLE | TYPE_WB,
        .misc_enable = MISC_ENABLE_USUAL,
    };
}

static bool is_mtrr_type(u64 type)
{
    return type <= TYPE_WC || (type >= TYPE_WT && type <= TYPE_WB);
}

static bool is_pat(u64 value)
{
    for (; value; value >>= 8)
        if (!is_mtrr_type((u8)value) && (u8)value != TYPE_UC_MINUS)
            return false;
    return true;
}

static bool keep(u64 *place, u64 value, bool is_valid)
{
    if (is_valid)
        *place = value;
    return is_valid;
}

/* An unknown MSR reads as 0, because kernels expect every MSR that their CPU's model has. */
u64 pvh_read_msr(const struct pvh_vcpu *pvh, u32 msr)
{
    switch (msr) {
    case MSR_APIC_BASE:
        return pvh->apic_base;
    case MSR_TSC:
        return read_tsc();
    case MSR_ARCH_CAPABILITIES:
        return guest_arch_capabilities();
    case MSR_MISC_ENABLE:
        return pvh->plain.misc_enable;
    case MSR_PAT:
        return pvh->plain.pat;
    case MSR_MTRR_CAP:
        return MTRR_CAP_WC | MTRR_RANGES;
    case MSR_MTRR_DEFAULT:
        return pvh->plain.mtrr_default;
    case MSR_MTRR_RANGES ... MSR_MTRR_RANGES + 2 * MTRR_RANGES - 1:
        return pvh->plain.mtrr_ranges[msr - MSR_MTRR_RANGES];
    case MSR_KVM_TIME:
        return pvh->plain.kvm_time;
    case MSR_KVM_WALL_CLOCK:
        return pvh->plain.kvm_wall_clock;
    case MSR_TSC_DEADLINE:
        return pvh->tsc_deadline;
    case MSR_X2APIC ... MSR_X2APIC + APIC_REGISTERS - 1:
        return READ_ONCE(pvh->apic[msr - MSR_X2APIC]);
    case MSR_EFER:
        return pvh->efer;
    case MSR_TSC_AUX:
        return pvh->fpu.tsc_aux;
    default:
        return 0;
    }
}

/* LMA is the processor's to change, and LME may change only while paging is off. */
static bool set_efer(struct pvh_vcpu *pvh, u64 value)
{
    if (value & ~(EFER_WRITABLE | EFER_LMA))
        return false;
    if ((pvh->cr0 & CR0_PG) && ((value ^ pvh->efer) & EFER_LME))
        return false;
    pvh->efer = (value & EFER_WRITABLE) | (pvh->efer & EFER_LMA);
    return true;
}

bool pvh_write_msr(struct pvh_vcpu *pvh, u32 msr, u64 value)
{
    switch (msr) {
    case MSR_APIC_BASE:
        return pvh_apic_set_base(pvh, value);
    case MSR_TSC: /* all vCPUs share the machine's */
    case MSR_MTRR_CAP:
        return false;
    case MSR_MISC_ENABLE:
        return keep(&pvh->plain.misc_enable, value, true);
    case MSR_PAT:
        return keep(&pvh->plain.pat, value, is_pat(value));
    case MSR_MTRR_DEFAULT:
        return keep(&pvh->plain.mtrr_default, value,
                    is_mtrr_type(value & ~(MTRR_ENABLE | MTRR_FIXED_ENABLE)));
    case MSR_MTRR_RANGES ... MSR_MTRR_RANGES + 2 * MTRR_RANGES - 1:
        return keep(&pvh->plain.mtrr_ranges[msr - MSR_MTRR_RANGES], value,
                    msr % 2 ? !(value % MTRR_ENABLE) : is_mtrr_type(value % PAGE_SIZE));
    case MSR_TSC_DEADLINE:
        pvh_apic_set_deadline(pvh, value);
        return true;
    case MSR_X2APIC ... MSR_X2APIC + APIC_REGISTERS - 1:
        return pvh_apic_write(pvh, msr - MSR_X2APIC, value);
    case MSR_EFER:
        return set_efer(pvh, value);
    case MSR_TSC_AUX:
        return fpu_set_tsc_aux(&pvh->fpu, value);
    default:
        return pvh->machine->interface->write_msr(pvh, msr, value);
    }
}

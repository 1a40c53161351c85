/* The model-specific registers that a PV kernel has. Any other gives it a #GP. */
#include "kernel/domain/cpuid.h"
#include "kernel/pv/pv.h"
#include "kernel/speculation.h"

/* Those that cannot change. Writing one does nothing. */
static bool read_fixed(const struct pv_vcpu *pv, u32 msr, u64 *value)
{
    const struct {
        u64 msr, value;
    } fixed[] = {
        {MSR_EFER, EFER_SCE | EFER_LME | EFER_LMA | EFER_NXE},
        {MSR_APIC_BASE, APIC_USUAL_BASE | (pv->vcpu->id ? 0 : APIC_BASE_BOOT_CPU)},
        {MSR_MISC_ENABLE, MISC_ENABLE_USUAL},
        {MSR_MICROCODE, 0},
        {MSR_ARCH_CAPABILITIES, guest_arch_capabilities()},
        {MSR_PAT, 0x050100070406}, /* Xen's; only entry 0, write-back, can be used */
    };

    for (unsigned i = 0; i < COUNT_OF(fixed); i++) {
        if (fixed[i].msr == msr) {
            *value = fixed[i].value;
            return true;
        }
    }
    return false;
}

/* These announce or enable features that a guest lacks. They hold 0, and take nothing else. */
static bool is_blank(u32 msr)
{
    return msr == MSR_PLATFORM_INFO || msr == MSR_MISC_FEATURES || msr == MSR_MCG_CAP ||
           msr == MSR_DEBUGCTL;
}

static bool is_segment_base(u32 msr)
{
    return msr >= MSR_FS_BASE && msr <= MSR_SHADOW_GS_BASE;
}

bool pv_read_msr(const struct pv_vcpu *pv, u32 msr, u64 *value)
{
    if (is_segment_base(msr))
        *value = read_msr(msr);
    else if (msr == MSR_TSC)
        *value = read_tsc();
    else if (is_blank(msr))
        *value = 0;
    else if (msr == MSR_TSC_AUX && features.rdtscp)
        *value = pv->fpu.tsc_aux;
    else
        return read_fixed(pv, msr, value);
    return true;
}

bool pv_write_msr(struct pv_vcpu *pv, u32 msr, u64 value)
{
    if (is_segment_base(msr) && is_canonical(value))
        write_msr(msr, value);
    else if (msr == MSR_TSC_AUX)
        return fpu_set_tsc_aux(&pv->fpu, value);
    else
        return is_blank(msr) ? !value : read_fixed(pv, msr, &value);
    return true;
}

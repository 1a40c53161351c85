/* Whatever a guest asks for, a vCPU starts in ring 0, with only the features that CPUID offers. */
#include "kernel/pvh/start.h"
#include "kernel/domain/copy.h"
#include "kernel/lib/x86_segment.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/cr4.h"
#include "kernel/pvh/msr.h"
#include "kernel/pvh/vapic.h"

/* PVH leaves the selectors open. These would be the first two of a GDT. */
#define BOOT_CS (1 * SEG_DESCRIPTOR_SIZE)
#define BOOT_DS (2 * SEG_DESCRIPTOR_SIZE)

#define TSS_LIMIT              0x67
#define REAL_MODE_SEGMENT_UNIT 16

#define GIVEN_CR0   (CR0_PE | CR0_MP | CR0_EM | CR0_TS | CR0_ET | CR0_NE | CR0_WP | CR0_AM | CR0_PG)
#define GIVEN_FLAGS (FLAGS_ARITHMETIC | FLAG_IF | FLAG_DF | FLAG_IOPL | FLAG_AC | FLAG_ID)

static void set_segments(struct pvh_vcpu *pvh, struct segment code, struct segment data)
{
    struct segment *segments = pvh->first_segments;

    segments[CONTEXT_CS] = code;
    segments[CONTEXT_DS] = segments[CONTEXT_SS] = segments[CONTEXT_ES] = data;
    segments[CONTEXT_TR] = (struct segment){0, SEG_P | SEG_TYPE_BUSY_TSS, TSS_LIMIT, 0};
}

static void set_flat_segments(struct pvh_vcpu *pvh, u16 code)
{
    set_segments(pvh, (struct segment){BOOT_CS, code, UINT32_MAX, 0},
                 (struct segment){BOOT_DS, SEG_DATA32, UINT32_MAX, 0});
}

void pvh_start_flat(struct pvh_vcpu *pvh)
{
    set_flat_segments(pvh, SEG_CODE32);
    pvh->registers.rflags = FLAG_FIXED;
    pvh->cr0 = CR0_PE | CR0_ET;
    pvh->start = START_GIVEN;
}

/* As after INIT and a start-up IPI (Intel SDM volume 3, section 10.1.1). */
static void set_real_mode(struct pvh_vcpu *pvh, u64 base)
{
    set_segments(pvh, (struct segment){base / REAL_MODE_SEGMENT_UNIT, SEG_CODE16, UINT16_MAX, base},
                 (struct segment){0, SEG_DATA16, UINT16_MAX, 0});
    pvh->registers = (struct registers){.rflags = FLAG_FIXED};
    pvh->cr0 = CR0_ET;
    pvh->cr3 = pvh->cr4 = pvh->efer = 0;
}

void pvh_reset(struct pvh_vcpu *pvh, u32 start)
{
    if (start != START_GIVEN)
        set_real_mode(pvh, (start - START_REAL) * PAGE_SIZE);
    pvh->injection = 0;
    pvh->in_shadow = false;
    pvh_apic_reset(pvh);
    pvh_backend->reset(pvh);
}

/* Each keeps its type. A state that makes no sense is refused by the processor, at the entry. */
static bool import_segments(struct pvh_vcpu *pvh, const struct pvh_context *context)
{
    for (unsigned i = 0; i < CONTEXT_SEGMENTS; i++) {
        struct segment *segment = &pvh->first_segments[i];
        u16 given = context->narrow.attributes[i], taken = SEG_G | SEG_DB;

        if (given & (SEG_DPL_3 | SEG_L))
            return false;
        segment->attributes = (segment->attributes & ~taken) | (given & taken);
        segment->base = context->narrow.bases[i];
        segment->limit = context->narrow.limits[i];
    }
    return true;
}

static struct pvh_context widened(const struct pvh_context *context)
{
    struct pvh_context result = {.wide = {
                                     .rip = context->narrow.eip,
                                     .rflags = context->narrow.eflags,
                                     .cr0 = context->narrow.cr0,
                                     .cr3 = context->narrow.cr3,
                                     .cr4 = context->narrow.cr4,
                                     .efer = context->narrow.efer,
                                 }};

    for (unsigned i = 0; i < COUNT_OF(result.wide.registers); i++)
        result.wide.registers[i] = context->narrow.registers[i];
    return result;
}

/* Paging is either off or that of long mode. With PAE alone, VT-x would want four entries too. */
static bool import_registers(struct pvh_vcpu *pvh, struct pvh_context context, bool wide)
{
    bool paged = context.wide.cr0 & CR0_PG;

    if (!(context.wide.cr0 & CR0_PE) || (context.wide.cr4 & ~pvh_cr4_offered) ||
        (context.wide.efer & ~(EFER_WRITABLE | EFER_LMA)) || !is_canonical(context.wide.rip) ||
        !domain_memory(pvh->vcpu->domain, context.wide.cr3))
        return false;
    if (paged ? !(context.wide.efer & EFER_LME) || !(context.wide.cr4 & CR4_PAE)
              : wide || (context.wide.cr4 & CR4_PCIDE))
        return false;

    for (unsigned i = 0; i < COUNT_OF(context.wide.registers); i++)
        *register_numbered(&pvh->registers, i) = context.wide.registers[i];
    pvh->registers.rip = context.wide.rip;
    pvh->registers.rflags = (context.wide.rflags & GIVEN_FLAGS) | FLAG_FIXED;
    pvh->cr0 = (context.wide.cr0 & GIVEN_CR0) | CR0_ET;
    pvh->cr3 = context.wide.cr3;
    pvh->cr4 = context.wide.cr4;
    pvh->efer = (context.wide.efer & EFER_WRITABLE) | (paged ? EFER_LMA : 0);
    return true;
}

long pvh_initialise(struct vcpu *self, struct vcpu *vcpu, u64 argument)
{
    struct pvh_vcpu *pvh = vcpu->context;
    struct pvh_context context;

    if (!COPY_IN(self, context, argument))
        return -E_FAULT;

    bool wide = context.mode == CONTEXT_64_BIT;
    set_flat_segments(pvh, wide ? SEG_CODE64 : SEG_CODE32);
    if (!wide && (context.mode != CONTEXT_32_BIT || !import_segments(pvh, &context)))
        return -E_INVAL;
    if (!import_registers(pvh, wide ? context : widened(&context), wide))
        return -E_INVAL;
    pvh->start = START_GIVEN;
    vcpu->initialised = true;
    return 0;
}

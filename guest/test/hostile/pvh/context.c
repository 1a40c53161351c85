/* Contexts for vCPUs that have not started. With an odd limit, one may end the life. */
#include "guest/test/hostile/pvh/attack.h"

extern const u8 flat_start[];

/* It leads to the library's start-up. */
static void describe(struct pvh_context *context)
{
    *context = (struct pvh_context){.narrow = {
                                        .eip = machine_address(flat_start),
                                        .eflags = random64() & ~(FLAG_IF | FLAG_DF),
                                        .cr0 = CR0_PE,
                                        .limits = {~0U, ~0U, ~0U, ~0U, 0x67},
                                        .attributes = {0xc9b, 0xc93, 0xc93, 0xc93, 0x8b},
                                    }};
}

/* Each of these must be refused. */
static void spoil(struct pvh_context *context)
{
    u64 *const fields[] = {&context->wide.rip, &context->wide.cr3, &context->wide.cr4,
                           &context->wide.efer};

    context->mode = CONTEXT_64_BIT;
    context->wide.rip = (u64)flat_start;
    context->wide.cr0 = read_cr0();
    context->wide.cr3 = read_cr3();
    context->wide.cr4 = read_cr4();
    context->wide.efer = read_msr(MSR_EFER);
    if (one_in(4))
        context->wide.cr0 &= ~CR0_PG;
    else
        *fields[below(COUNT_OF(fields))] ^= BIT(ONE_OF(47, 63));
}

struct multicall give_context(void)
{
    struct pvh_context context;

    describe(&context);
    if (one_in(2))
        spoil(&context);
    else if (one_in(3))
        context.narrow.attributes[below(CONTEXT_SEGMENTS)] |= (1 + below(3)) << 5; /* its ring */
    else if (one_in(64))
        context.narrow.limits[below(CONTEXT_SEGMENTS)] = odd_number();
    else if (one_in(8))
        context.mode = odd_number() | 2;
    return CALL(HC_VCPU_OP, VCPU_INITIALISE, some_vcpu(), OFFER(context));
}

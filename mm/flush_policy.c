#include "mm/flush_policy.h"

#define USUAL_TLB_ENTRIES 512

/* Published for Intel's CPUs: see docs/inside/tlb-model.md. */
#define INVLPG_CYCLES  237
#define INVPCID_CYCLES 350

/* `scripts/thimble lab tlb.rules` shows the fit. */
struct flush_allowance flush_allowance = {.percent = 40, .most = 40000};

struct flush_range flush_range_of(u64 start, u64 bytes)
{
    u64 last = start + bytes - 1;

    if (bytes && last < start)
        return (struct flush_range){0, FLUSH_ALL};
    return (struct flush_range){ROUND_DOWN(start, PAGE_SIZE),
                                bytes ? last / PAGE_SIZE - start / PAGE_SIZE + 1 : 0};
}

/* What isolation_flush_page() will cost. */
static u64 page_cycles(const struct mmu *self)
{
    const struct isolation *isolation = &self->space->isolation;

    if (!isolation->pcid)
        return INVLPG_CYCLES;
    return INVPCID_CYCLES * (isolation->restricted ? 4UL : self->cr3[MODE_USER] ? 2UL : 1UL);
}

/*
 * A full flush throws away what the TLB has gathered since it was last emptied. We cannot see how
 * much of that the guest needs again, but it grows with the time that the guest has run, and only
 * up to the TLB's size. So running earns an allowance, and flushing page by page spends it. The
 * first page is free, since a full flush costs as much. A vCPU that keeps its translations while it
 * is off the CPU goes on earning, which saves timing each switch.
 */
static bool can_afford(struct mmu *self, u64 pages)
{
    i64 now = (i64)hw_cycles(), cost = (i64)((pages - 1) * page_cycles(self));
    i64 percent = (i64)flush_allowance.percent;
    i64 left = MIN((now - self->earning_since) * percent / 100, (i64)flush_allowance.most) - cost;

    self->earning_since = now + cost - left * 100 / percent; /* The flush itself earns nothing. */
    return left >= 0;
}

bool flush_is_full(struct mmu *self, u64 pages)
{
    const struct space *space = self->space;
    struct flush_policy policy;

    __atomic_load(&space->flush_policy, &policy, __ATOMIC_RELAXED);
    if (pages > FLUSH_RANGE_LIMIT)
        return true;
    switch (policy.rule) {
    case FLUSH_FULL:
        return pages > 0;
    case FLUSH_RANGE:
        return false;
    case FLUSH_CEILING:
        return pages > policy.parameter;
    case FLUSH_SHIFT:
        return pages > (u64)(space->tlb_entries ? space->tlb_entries : USUAL_TLB_ENTRIES) >>
               policy.parameter;
    default:
        return pages > 1 && !can_afford(self, pages);
    }
}

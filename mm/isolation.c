/*
 * Under xpti=on a root never holds another domain's secrets, so the CPU runs on
 * the guest's own tables and nothing needs hiding. The other modes map all
 * memory, as Xen does. `off` leaves it there; `classic` and `naive` run the
 * guest on a restricted copy of its root, and change roots at every crossing.
 *
 * With PCIDs as Xen has them, a translation's tag is its mode, plus 2 in a restricted root. All
 * such domains use the same tags, so every switch of vCPU or kernel root flushes all. Under
 * `pcid-spaces` the tags come from mm/tags.h instead, and a switch seldom flushes anything.
 */
#include "mm/isolation.h"
#include "mm/defences.h"
#include "mm/frame.h"
#include "mm/map.h"
#include "mm/scrub.h"
#include "mm/tags.h"

#define PCID_RESTRICTED 2
#define PCID_WIDE       4
#define CR4_TLB_BITS    (CR4_PCIDE | CR4_PGE)

/* What each mode does when the options leave it the choice. */
static const struct isolation modes[] = {
    [XPTI_ON] = {.single_flush = true, .pcid = true, .seats = true, .global = true},
    [XPTI_OFF] = {.maps_all = true, .single_flush = true, .global = true, .global_user = true},
    [XPTI_CLASSIC] = {.maps_all = true,
                      .restricted = true,
                      .skip_copy = true,
                      .single_flush = true,
                      .pcid = true},
    [XPTI_NAIVE] = {.maps_all = true, .restricted = true, .global = true},
};

static bool decide(enum tristate option, bool otherwise)
{
    return option == TRI_AUTO ? otherwise : option == TRI_ON;
}

struct isolation isolation_choose(enum xpti_mode mode, const struct mm_options *options,
                                  bool has_pcid, bool has_invpcid)
{
    if (mode == XPTI_DEFAULT)
        mode = defences.meltdown_immune ? XPTI_OFF : XPTI_ON;

    struct isolation chosen = modes[mode];
    if (chosen.restricted) {
        chosen.skip_copy = decide(options->xpti_skip_copy, chosen.skip_copy);
        chosen.single_flush = decide(options->xpti_single_flush, chosen.single_flush);
    }
    if (options->pcid != PCID_XPTI)
        chosen.pcid =
            options->pcid == PCID_ALL || (options->pcid == PCID_NO_XPTI && mode == XPTI_OFF);

    /* Without INVPCID no page can be flushed from the other mode's PCID. */
    chosen.invpcid = has_invpcid && options->invpcid;
    chosen.pcid = chosen.pcid && has_pcid && chosen.invpcid;
    chosen.seats = chosen.seats && options->pcid_spaces;
    chosen.spaces = chosen.seats && chosen.pcid;

    /* Xen never has both. With many PCIDs, global pages spare each a copy of the shared part. */
    chosen.global = (!chosen.pcid || chosen.spaces) && decide(options->global_pages, chosen.global);
    chosen.global_user = chosen.global_user && chosen.global;
    return chosen;
}

static void set_cr3(struct mmu *self, u64 value)
{
    self->count->cr3_writes++;
    hw_write_cr3(value);
}

void mmu_change_cr4(struct mmu *self, u64 mask, u64 bits)
{
    u64 value = (self->tlb->cr4 & ~mask) | bits;

    if (value == self->tlb->cr4)
        return;
    self->tlb->cr4 = value;
    self->count->cr4_writes++;
    hw_write_cr4(value);
}

/* Changing CR4.PGE empties the TLB (Intel SDM volume 3, section 4.10.4.1). */
static void toggle_global_pages(struct mmu *self)
{
    mmu_change_cr4(self, CR4_PGE, 0);
    mmu_change_cr4(self, CR4_PGE, CR4_PGE);
}

/* Whether a plain write of CR3 would leave some of the guest's translations. */
static bool outlives_cr3(const struct isolation *isolation)
{
    return isolation->pcid || isolation->global_user;
}

static void flush_with_globals(struct mmu *self, const struct isolation *isolation)
{
    self->count->full_flushes++;
    if (isolation->invpcid)
        hw_invpcid(INVPCID_ALL, 0, 0);
    else if (isolation->global)
        toggle_global_pages(self);
    else
        set_cr3(self, hw_read_cr3());
}

/* Gives the root a PCID. The result flushes that, and must be the first to load it. */
static u64 renew(struct mmu *self, enum guest_mode mode, mfn_t root, u64 time)
{
    u64 cr3 = self->cr3[mode] = tags_renew(self, mode, root, time);

    self->count->full_flushes += mode == MODE_KERNEL;
    cr3 &= ~CR3_KEEP_TLB;
    return cr3;
}

u64 mmu_renew_user(struct mmu *self)
{
    return renew(self, MODE_USER, self->root[MODE_USER], tlb_time(self));
}

/* An interrupt may be served on the user root. Otherwise that can wait until it is next loaded. */
static void flush_own_pcids(struct mmu *self, u64 time)
{
    u64 loaded = hw_read_cr3();
    u64 kernel = renew(self, MODE_KERNEL, pte_mfn(self->cr3[MODE_KERNEL]), time);

    set_cr3(self, loaded);
    if (loaded != kernel)
        hw_invpcid(INVPCID_CONTEXT, kernel & CR3_PCID, 0);
    if (loaded != (self->cr3[MODE_USER] & ~CR3_KEEP_TLB))
        self->cr3[MODE_USER] = 0;
}

void isolation_flush_all(struct mmu *self)
{
    u64 time = tlb_time(self);

    if (self->space->isolation.spaces) {
        flush_own_pcids(self, time);
    } else if (outlives_cr3(&self->space->isolation)) {
        flush_with_globals(self, &self->space->isolation);
    } else {
        self->count->full_flushes++;
        set_cr3(self, hw_read_cr3());
    }
    tlb_stamp(self, time);
}

void isolation_flush_page_by_pcid(const struct mmu *self, u64 address)
{
    if (!is_canonical(address)) /* INVPCID would fault */
        return;
    for (unsigned mode = MODE_KERNEL; mode <= MODE_USER; mode++) {
        if (self->cr3[mode])
            hw_invpcid(INVPCID_ADDRESS, self->cr3[mode] & CR3_PCID, address);
        if (self->space->isolation.restricted)
            hw_invpcid(INVPCID_ADDRESS, PCID_RESTRICTED | mode, address);
    }
}

/* A new root is fit for user mode. Its first load as a kernel root adds the rest. */
void isolation_init_root(const struct space *space, pte_t *root)
{
    for (unsigned slot = SLOT_M2P; slot < SLOT_END; slot++)
        root[slot] = 0;
    for (unsigned slot = SLOT_SHARED; slot < SLOT_WINDOW + WINDOW_SLOTS; slot++)
        if (slot < SLOT_WINDOW || space->isolation.maps_all)
            root[slot] = space->slots[slot - SLOT_M2P];
}

static NOINLINE void make_kernel_root(const struct space *space, pte_t *root)
{
    for (unsigned slot = SLOT_M2P; slot < SLOT_WINDOW + WINDOW_SLOTS; slot++)
        WRITE_ONCE(root[slot], space->slots[slot - SLOT_M2P]);
}

/* An interrupt in a restricted mode always ends in mmu_leave(), which renews the copy. */
void isolation_root_changed(struct mmu *self, mfn_t root)
{
    struct space *space = self->space;
    u64 others = 0;

    if (!space->isolation.restricted)
        return;
    for (unsigned i = 0; i < space->mmu_count; i++) {
        struct mmu *mmu = space->mmus[i];
        if (mmu->root[MODE_KERNEL] == root || mmu->root[MODE_USER] == root) {
            WRITE_ONCE(mmu->stale_copy, true);
            others |= mmu == self ? 0 : BIT(i);
        }
    }
    if (others)
        tlb_flush(self, others, RANGE_ALL);
}

/* The flush follows the load: until then, the old root could refill the TLB. */
static void load_kernel_root(struct mmu *self)
{
    const struct isolation *isolation = &self->space->isolation;
    u64 time = tlb_time(self);

    set_cr3(self, self->cr3[MODE_KERNEL] & ~CR3_KEEP_TLB);
    if (outlives_cr3(isolation) || !isolation->single_flush)
        flush_with_globals(self, isolation);
    tlb_stamp(self, time);
}

/*
 * A new kernel root stands for a flush of both modes, so the user's PCID is looked at either way.
 */
static NOINLINE void load_recent_root(struct mmu *self, enum guest_mode mode)
{
    u64 time = tlb_time(self);
    mfn_t root = self->root[mode];

    if (mode == MODE_KERNEL) {
        u64 kept = self->cr3[mode] = tags_kept(self, mode, root, time);

        set_cr3(self, kept ? kept : renew(self, mode, root, time));
        if (!kept)
            tlb_stamp(self, time);
    }
    self->cr3[MODE_USER] = tags_kept(self, MODE_USER, self->root[MODE_USER], time);
}

static ALWAYS_INLINE int set_root(struct mmu *self, struct mmu *mmu, enum guest_mode mode,
                                  mfn_t root)
{
    struct space *space = mmu->space;
    mfn_t old = mmu->root[mode];
    int error = root ? frame_get(self, root, FRAME_L4) : 0;

    if (error)
        return error;
    if (root && mode == MODE_KERNEL && unlikely(!((pte_t *)window_of(root))[SLOT_M2P]))
        make_kernel_root(space, window_of(root));
    if (mmu->tlb)
        hw_tell(TELL_ROOT, pte_make(root, mode));
    mmu->root[mode] = root;
    mmu->cr3[mode] = pte_make(root, root && space->isolation.pcid ? CR3_KEEP_TLB | mode : 0);
    WRITE_ONCE(mmu->stale_copy, true);

    if (!mmu->tlb)
        mmu->seated = NULL;
    else if (space->isolation.spaces)
        load_recent_root(mmu, mode);
    else if (mode == MODE_KERNEL)
        load_kernel_root(mmu);
    else if (mmu->user_ran && outlives_cr3(&space->isolation))
        isolation_flush_all(mmu);
    if (old)
        frame_put(space, old);
    return 0;
}

int mmu_set_root(struct mmu *self, struct mmu *mmu, enum guest_mode mode, mfn_t root)
{
    if (mode == MODE_KERNEL)
        return set_root(self, mmu, MODE_KERNEL, root);
    return set_root(self, mmu, MODE_USER, root);
}

void isolation_make_wide_root(struct space *space, pte_t *root)
{
    memcpy(root + SLOT_M2P, space->slots, sizeof(space->slots));
    memcpy(root + SLOT_WINDOW, system_root + SLOT_WINDOW, WINDOW_SLOTS * sizeof(pte_t));
    space->wide_root = window_mfn(root);
}

/*
 * No window is global. So the wide root's translations go when it is left, or with PCIDs stay under
 * a tag that no guest runs with. There is only one wide root, and it never changes: the
 * configuration does not let the I/O domain restart.
 */
void isolation_widen(struct mmu *self)
{
    const struct space *space = self->space;
    u64 tag = space->isolation.pcid ? CR3_KEEP_TLB | PCID_WIDE : 0;

    if (!space->isolation.maps_all)
        set_cr3(self, pte_make(space->wide_root, tag));
}

void isolation_narrow(struct mmu *self)
{
    if (!self->space->isolation.maps_all)
        set_cr3(self, self->cr3[MODE_KERNEL]);
    scrub_after_copies();
}

static u64 cr4_bits_for(const struct isolation *isolation)
{
    return (isolation->pcid ? CR4_PCIDE : 0) | (isolation->global ? CR4_PGE : 0);
}

/* Threads of the hypervisor have no vCPUs, and run under whatever CR4 they find. */
static bool needs_other_cr4(const struct mmu *mmu)
{
    return mmu->space->mmu_count &&
           (mmu->tlb->cr4 & CR4_TLB_BITS) != cr4_bits_for(&mmu->space->isolation);
}

/* The vCPU goes on with the translations that it had, unless it was asked to flush meanwhile. */
static u64 resume(struct mmu *mmu)
{
    u64 *missed = &mmu->space->missed, own = BIT(mmu->index);

    if (mmu->seat_kept && !(__atomic_load_n(missed, __ATOMIC_ACQUIRE) & own))
        return mmu->cr3[MODE_KERNEL];
    __atomic_fetch_and(missed, ~own, __ATOMIC_SEQ_CST);

    u64 time = tlb_time(mmu);
    tlb_stamp(mmu, time);
    mmu->cr3[MODE_USER] = 0;
    return renew(mmu, MODE_KERNEL, pte_mfn(mmu->cr3[MODE_KERNEL]), time);
}

u64 mmu_switch_begin(struct tlb *tlb, struct mmu *next)
{
    const struct isolation *isolation = &next->space->isolation;

    hw_tell(TELL_THREAD, THREAD_NUMBER(next->space->owner, next->index));
    WRITE_ONCE(next->tlb, tlb);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    WRITE_ONCE(next->stale_copy, true);
    tlb->loaded = next;
    next->count->cr3_writes++;
    if (isolation->seats)
        tags_take_seat(tlb, next);
    if (isolation->spaces) {
        u64 cr3 = resume(next);

        if (!needs_other_cr4(next))
            return cr3;
    } else {
        tlb_stamp(next, tlb_time(next));
    }
    return next->cr3[MODE_KERNEL] & PTE_ADDRESS; /* PCID 0, as setting CR4.PCIDE demands */
}

void mmu_switch_end(struct mmu *previous, struct mmu *next)
{
    const struct isolation *old = &previous->space->isolation, *new = &next->space->isolation;

    if (needs_other_cr4(next)) {
        /*
         * Clearing either bit empties the TLB, and without PCIDE only PCID 0 has entries. So the
         * flush that resume() may have asked for is not needed.
         */
        mmu_change_cr4(next, CR4_TLB_BITS, 0);
        mmu_change_cr4(next, 0, cr4_bits_for(new));
        if (new->spaces)
            set_cr3(next, next->cr3[MODE_KERNEL]);
    } else if (outlives_cr3(old) && !old->spaces) {
        flush_with_globals(next, old);
    }
    __atomic_store_n(&previous->tlb, NULL, __ATOMIC_RELEASE);
}

void mmu_load_real_root(struct mmu *self)
{
    WRITE_ONCE(self->stale_copy, true);
    set_cr3(self, self->cr3[self->mode]);
}

struct crossing mmu_leave_restricted(struct mmu *self)
{
    const struct isolation *isolation = &self->space->isolation;
    pte_t *copy = window_of(self->tlb->restricted_root);
    const pte_t *real = window_of(self->root[self->mode]);

    if (__atomic_exchange_n(&self->stale_copy, false, __ATOMIC_SEQ_CST) || !isolation->skip_copy) {
        self->count->root_copies++;
        memcpy(copy, real, SLOT_WINDOW * sizeof(pte_t));
        memcpy(copy + SLOT_END, real + SLOT_END, (TABLE_ENTRIES - SLOT_END) * sizeof(pte_t));
    }

    /* Xen's map of all memory is global, so with global pages it pays this to hide it. */
    if (isolation->global) {
        self->count->full_flushes++;
        toggle_global_pages(self);
    }

    u64 tag = isolation->pcid ? CR3_KEEP_TLB | PCID_RESTRICTED | self->mode : 0;
    return (struct crossing){pte_make(self->tlb->restricted_root, tag), self->cr3[self->mode]};
}

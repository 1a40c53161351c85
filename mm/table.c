#include "mm/table.h"
#include "mm/frame.h"
#include "mm/isolation.h"

/* No superpages, and one memory type for every mapping of a frame. */
#define PTE_REFUSED (PTE_LARGE | PTE_UNCACHED)

/* Most tables are nearly empty, so they are searched by groups. One is the hypervisor's slots. */
#define GROUP SLOT_COUNT
_Static_assert(SLOT_M2P % GROUP == 0, "the slots are a group");

/* The same for all of a table's entries, and for no other address. It is never 0. */
#define TABLE_OF(machine_address) (((machine_address) & ~(PAGE_SIZE - sizeof(pte_t))) + 1)

static inline bool is_hypervisor_slot(unsigned level, unsigned index)
{
    return level == 4 && index >= SLOT_M2P && index < SLOT_END;
}

/*
 * What the CPU must see of an L1 entry. The guest's kernel runs in ring 3, so every entry gets
 * PTE_USER. Those that came without it are marked, since they must never become global, even when
 * the guest reads one back and writes it again.
 */
static inline pte_t as_leaf(const struct space *space, pte_t pte)
{
    pte &= ~PTE_GLOBAL;
    if (!(pte & PTE_USER))
        return pte | PTE_USER | PTE_KERNEL;
    return unlikely(space->isolation.global_user) && !(pte & PTE_KERNEL) ? pte | PTE_GLOBAL : pte;
}

#define NEEDS_RETYPING 1

/*
 * Takes the use that a present L1 entry needs, and turns it into what the CPU must see. It calls
 * nothing, so it leaves to the caller a writable frame that is not data yet.
 */
static ALWAYS_INLINE int leaf_get(const struct space *space, pte_t *entry)
{
    pte_t pte = *entry;
    struct frame *frame = frame_owned(space, pte_mfn(pte));

    if (unlikely(pte & PTE_REFUSED))
        return -E_INVAL;
    if (unlikely(!frame))
        return -E_PERM;
    *entry = as_leaf(space, pte);
    if (!(pte & PTE_WRITE))
        return 0;
    return likely(frame->type == FRAME_DATA) ? frame_add_user(frame) : NEEDS_RETYPING;
}

/* The same at any level, and whatever it takes. */
static ALWAYS_INLINE int entry_get(struct mmu *self, pte_t *entry, unsigned level)
{
    pte_t pte = *entry;

    if (level == 1) {
        int error = leaf_get(self->space, entry);
        return unlikely(error == NEEDS_RETYPING) ? frame_get(self, pte_mfn(pte), FRAME_DATA)
                                                 : error;
    }
    if (unlikely(pte & PTE_REFUSED))
        return -E_INVAL;
    *entry = (pte & ~PTE_GLOBAL) | PTE_USER;
    return frame_get(self, pte_mfn(pte), level - 1);
}

/* The entry is present. */
static ALWAYS_INLINE void entry_put(struct space *space, pte_t pte, unsigned level)
{
    if (level > 1)
        frame_put(space, pte_mfn(pte));
    else if (pte & PTE_WRITE)
        frame_put_data(space, pte_mfn(pte));
}

/* Call this once a live table no longer has the entry, which TLBs may still hold. */
static ALWAYS_INLINE void entry_replaced(struct space *space, pte_t old, unsigned level)
{
    if (old & PTE_PRESENT) {
        tlb_tick(space);
        entry_put(space, old, level);
    }
}

static ALWAYS_INLINE bool has_guests_entries(const pte_t *table, unsigned level, const pte_t *group)
{
    pte_t any = 0;

#pragma GCC unroll 16
    for (unsigned i = 0; i < GROUP; i++)
        any |= group[i];
    return unlikely(any & PTE_PRESENT) && !is_hypervisor_slot(level, group - table);
}

static ALWAYS_INLINE void release_entries(struct space *space, const pte_t *table, unsigned level)
{
    for (const pte_t *group = table; group < table + TABLE_ENTRIES; group += GROUP) {
        if (!has_guests_entries(table, level, group))
            continue;
#pragma GCC unroll 16
        for (unsigned i = 0; i < GROUP; i++)
            if (group[i] & PTE_PRESENT)
                entry_put(space, group[i], level);
    }
}

void table_release(struct space *space, const pte_t *table, unsigned level)
{
    space->last_l1 = 0;
    if (level <= 1)
        release_entries(space, table, 1);
    else
        release_entries(space, table, level);
    hw_preempt_point();
}

static NOINLINE void release_before(struct space *space, const pte_t *table, unsigned level,
                                    const pte_t *refused)
{
    for (const pte_t *entry = table; entry < refused; entry++)
        if ((*entry & PTE_PRESENT) && !is_hypervisor_slot(level, entry - table))
            entry_put(space, *entry, level);
}

static ALWAYS_INLINE int validate_entries(struct mmu *self, pte_t *table, unsigned level)
{
    for (pte_t *group = table; group < table + TABLE_ENTRIES; group += GROUP) {
        if (!has_guests_entries(table, level, group))
            continue;
        for (pte_t *entry = group; entry < group + GROUP; entry++) {
            pte_t pte = *entry;
            if (!(pte & PTE_PRESENT))
                continue;

            int error = entry_get(self, &pte, level);
            if (unlikely(error)) {
                release_before(self->space, table, level, entry);
                return error;
            }
            *entry = pte;
        }
    }
    return 0;
}

int table_validate(struct mmu *self, pte_t *table, unsigned level)
{
    int error =
        level <= 1 ? validate_entries(self, table, 1) : validate_entries(self, table, level);

    if (!error && level == 4)
        isolation_init_root(self->space, table);
    hw_preempt_point();
    return error;
}

/*
 * The value holds its use already. The old one's goes last, so a table that both name stays valid.
 */
static ALWAYS_INLINE void entry_store(struct mmu *self, pte_t *entry, pte_t value, unsigned level,
                                      pte_t keep)
{
    /* CPUs set the accessed and dirty bits at any moment. */
    pte_t old = READ_ONCE(*entry);

    if (!keep)
        __atomic_store_n(entry, value, __ATOMIC_RELEASE);
    else
        while (!__atomic_compare_exchange_n(entry, &old, value | (old & keep), false,
                                            __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            continue;
    if (level == 4)
        isolation_root_changed(self, window_mfn(entry));
    entry_replaced(self->space, old, level);
}

static NOINLINE int entry_set(struct mmu *self, pte_t *entry, pte_t value, unsigned level,
                              pte_t keep)
{
    int error = value & PTE_PRESENT ? entry_get(self, &value, level) : 0;

    if (!error)
        entry_store(self, entry, value, level, keep);
    return error;
}

/* The usual case of entry_set(), which calls nothing and so saves no registers. */
static ALWAYS_INLINE int update_l1(struct mmu *self, pte_t *entry, pte_t value, pte_t keep)
{
    pte_t leaf = value;

    if ((value & PTE_PRESENT) && unlikely(leaf_get(self->space, &leaf)))
        return entry_set(self, entry, value, 1, keep);
    entry_store(self, entry, leaf, 1, keep);
    return 0;
}

int table_set_l1(struct mmu *self, pte_t *entry, pte_t value)
{
    return update_l1(self, entry, value, 0);
}

static ALWAYS_INLINE int exchange(struct space *space, pte_t *entry, pte_t old, pte_t value)
{
    if (unlikely(!__sync_bool_compare_and_swap(entry, old, value))) {
        if (value & PTE_PRESENT)
            entry_put(space, value, 1);
        return TABLE_RACED;
    }
    entry_replaced(space, old, 1);
    return 0;
}

static NOINLINE int get_and_exchange(struct mmu *self, pte_t *entry, pte_t old, pte_t value)
{
    int error = entry_get(self, &value, 1);

    return error ? error : exchange(self->space, entry, old, value);
}

int table_exchange_l1(struct mmu *self, pte_t *entry, pte_t old, pte_t value)
{
    if (!(value & PTE_PRESENT))
        return exchange(self->space, entry, old, value);
    return get_and_exchange(self, entry, old, value);
}

static NOINLINE int update_other(struct mmu *self, mfn_t mfn, pte_t *entry, pte_t value, pte_t keep)
{
    const struct frame *frame = &hw_frames[mfn];

    if (frame->users && frame->type >= FRAME_L2 && frame->type <= FRAME_L4) {
        if (is_hypervisor_slot(frame->type, entry - (pte_t *)window_of(mfn)))
            return -E_INVAL;
        return entry_set(self, entry, value, frame->type, keep);
    }

    int error = frame_get(self, mfn, FRAME_DATA);
    if (error)
        return error;
    WRITE_ONCE(*entry, value);
    frame_put(self->space, mfn);
    return 0;
}

static NOINLINE int update_anywhere(struct mmu *self, u64 machine_address, pte_t value, pte_t keep)
{
    mfn_t mfn = machine_address >> PAGE_SHIFT;
    const struct frame *frame = frame_owned(self->space, mfn);

    if (unlikely(!frame))
        return -E_PERM;
    if (unlikely(machine_address % sizeof(pte_t)))
        return -E_INVAL;

    pte_t *entry = (pte_t *)(hw_memory + machine_address);
    if (frame->users && frame->type == FRAME_L1) {
        self->space->last_l1 = TABLE_OF(machine_address);
        return table_update(self, machine_address, value, keep);
    }
    if (!frame->users || frame->type != FRAME_DATA)
        return update_other(self, mfn, entry, value, keep);
    WRITE_ONCE(*entry, value); /* a table that the guest has yet to pin */
    return 0;
}

/* Updates come in runs to one L1 table, which need be looked up only once while it is live. */
int table_update(struct mmu *self, u64 machine_address, pte_t value, pte_t keep)
{
    if (unlikely(TABLE_OF(machine_address) != self->space->last_l1))
        return update_anywhere(self, machine_address, value, keep);
    return update_l1(self, (pte_t *)(hw_memory + machine_address), value, keep);
}

bool table_permits_write(mfn_t root, u64 address)
{
    mfn_t mfn = root;

    if (!is_guests(address))
        return false;
    for (unsigned level = 4; level > 0; level--) {
        pte_t pte = READ_ONCE(((pte_t *)window_of(mfn))[table_index(address, level)]);

        if (!(pte & PTE_PRESENT) || !(pte & PTE_WRITE))
            return false;
        mfn = pte_mfn(pte);
    }
    return true;
}

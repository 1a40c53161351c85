/* Hypercalls on page tables and TLBs. */
#include "guest/test/hostile/pv/attack.h"

#define LONG_BATCH   80
#define FLUSH_RARITY 8 /* an emulator is slow after a full flush, or a change of root */

static u64 batch_length(void)
{
    return one_in(100) ? below(LONG_BATCH) : 1 + below(3);
}

static struct multicall batch(u64 number, const void *list, size_t size, u64 count)
{
    u64 address = one_in(100) ? playground() : offer_list(list, size, &count);
    u64 done = one_in(2) ? 0 : offer(&count, sizeof(u32));

    return CALL(number, address, count, done, one_in(64) ? odd_number() : DOMID_SELF);
}

static struct mmu_update some_update(void)
{
    unsigned level = 1 + below(4);
    u64 mfn = one_in(32) ? foreign_frame() : mfn_of(pool_page(level));
    u64 command = one_in(8) ? below(8) : ONE_OF(MMU_WRITE, MMU_WRITE, MMU_WRITE_KEEP_AD);

    if (command % 4 != MMU_WRITE_M2P && one_in(8) && (level == 1 || level == 4))
        mfn = mfn_of(level == 1 ? window_l1 : kernel_root());
    return (struct mmu_update){mfn << PAGE_SHIFT | slot() * sizeof(u64) | command,
                               some_entry(level)};
}

struct multicall update_tables(void)
{
    struct mmu_update list[LONG_BATCH];
    u64 count = batch_length();

    for (unsigned i = 0; i < count; i++)
        list[i] = some_update();
    return batch(HC_MMU_UPDATE, list, sizeof(list[0]), count);
}

/* Without this, every frame would soon hold some entry that keeps it from being validated. */
struct multicall wipe_frame(void)
{
    const u64 *page = (const u64 *)pool_page(below(ROLE_DESCRIPTORS + 1));
    struct mmu_update list[LONG_BATCH];
    u64 count = 0;

    for (unsigned i = 1; i < TABLE_ENTRIES && count < LONG_BATCH; i++)
        if (READ_ONCE(page[i]))
            list[count++] = (struct mmu_update){machine_address(&page[i]), 0};
    return batch(HC_MMU_UPDATE, list, sizeof(list[0]), count);
}

static u64 flush_address(void)
{
    return one_in(8) ? odd_number() : playground();
}

static u64 some_vcpus(void)
{
    u64 mask = random64();

    return offer(&mask, 1);
}

static struct mmuext_op some_operation(void)
{
    unsigned level = 1 + below(4);
    u32 flush = MMUEXT_INVLPG_LOCAL + 2 * below(3) - one_in(FLUSH_RARITY);

    switch (below(11)) {
    case 0:
    case 1:
        return (struct mmuext_op){MMUEXT_PIN_L1 + level - 1, some_frame(level), 0};
    case 2:
    case 3:
    case 4:
        return (struct mmuext_op){MMUEXT_UNPIN, some_frame(below(ROLE_DESCRIPTORS + 1)), 0};
    case 5:
        return (struct mmuext_op){MMUEXT_KERNEL_ROOT,
                                  one_in(FLUSH_RARITY / 2) ? some_root() : foreign_frame(), 0};
    case 6:
        me()->has_user_root = false;
        return (struct mmuext_op){MMUEXT_USER_ROOT, one_in(8) ? 0 : some_frame(ROLE_L4), 0};
    case 7:
        return (struct mmuext_op){MMUEXT_SET_LDT,
                                  ONE_OF((u64)pool_page(ROLE_DESCRIPTORS), nowhere(),
                                         ROUND_DOWN(playground(), PAGE_SIZE)),
                                  ONE_OF(0, 4, 512, 513, GUEST_LDT_ENTRIES, odd_number())};
    case 8: /* A copy brings entries, which the audit would find if it reached a table. */
        return (struct mmuext_op){ONE_OF(MMUEXT_CLEAR_PAGE, MMUEXT_COPY_PAGE),
                                  one_in(8) ? foreign_frame() : mfn_of(pool_page(level)),
                                  some_frame(below(ROLE_DESCRIPTORS + 1))};
    default:
        return (struct mmuext_op){nearly(flush), flush_address(), some_vcpus()};
    }
}

struct multicall extended_operations(void)
{
    struct mmuext_op list[LONG_BATCH];
    u64 count = batch_length();

    for (unsigned i = 0; i < count; i++)
        list[i] = count > 3 ? (struct mmuext_op){MMUEXT_INVLPG_ALL, flush_address(), 0}
                            : some_operation();
    return batch(HC_MMUEXT_OP, list, sizeof(list[0]), count);
}

struct multicall update_mapping(void)
{
    u64 whom = ONE_OF(0, 0, VA_ALL_VCPUS, some_vcpus() & ~(u64)VA_FLUSH_KIND);

    return CALL(HC_UPDATE_VA_MAPPING, one_in(16) ? nowhere() : playground(), some_entry(1),
                whom | (one_in(FLUSH_RARITY) ? below(4) : ONE_OF(0, VA_INVLPG)));
}

struct multicall flush_some_range(void)
{
    return CALL(HC_FLUSH_RANGE, one_in(4) ? nowhere() : flush_address(),
                one_in(4) ? odd_number() : below(8 * PAGE_SIZE), odd_number());
}

/* The frames, slots and entries that requests name. */
#include "guest/lib/front.h"
#include "guest/test/hostile/hostile.h"

#define PER_ROLE    8
#define POOL_PAGES  64 /* aligned, so that changing an entry's low frame bits stays within it */
#define CHUNK_PAGES 512

u64 *window_l1;

static u8 *pool;

/* A PV guest's mappings of the pool stay read-only. mmu_update fills a frame whatever its type. */
void pool_init(void)
{
    window_l1 = table_walk(kernel_root(), SHARED_AREA, 1);
    for (unsigned taken = 0; taken < POOL_PAGES;) {
        u8 *page = page_alloc();

        if (mfn_of(page) % POOL_PAGES == 0)
            pool = page;
        taken = pool && page == pool + taken * PAGE_SIZE ? taken + 1 : 0;
    }
    for (unsigned i = 0; i < POOL_PAGES && !is_pvh(); i++)
        MUST(hypercall(HC_UPDATE_VA_MAPPING, pool + i * PAGE_SIZE,
                       entry_for(pool + i * PAGE_SIZE, PTE_PRESENT | PTE_NO_EXECUTE), VA_INVLPG));
}

u8 *page_in_role(enum role role)
{
    return pool + ((u64)role * PER_ROLE + below(PER_ROLE)) * PAGE_SIZE;
}

u8 *pool_page(enum role role)
{
    return one_in(12) ? pool + below(POOL_PAGES) * PAGE_SIZE : page_in_role(role);
}

/* Thimble gives out memory in whole chunks. */
static bool is_own(u64 mfn)
{
    for (u64 page = 0; page < start_info->page_count; page += CHUNK_PAGES)
        if (mfn / CHUNK_PAGES == mfn_of(memory_start + page * PAGE_SIZE) / CHUNK_PAGES)
            return true;
    /* The grant table follows the shared page. */
    return mfn - (start_info->shared_info >> PAGE_SHIFT) <= (has_devices ? GRANT_FRAMES : 0);
}

/*
 * The hypervisor's frames for this domain, those of its neighbours, devices, and no frame at all.
 */
u64 foreign_frame(void)
{
    u64 mfn = ONE_OF((start_info->shared_info >> PAGE_SHIFT) + below(64), below(BIT(16)),
                     mfn_of(pool) + below(BIT(13)) - BIT(12), 0xfee00, odd_number());

    mfn &= PTE_FRAME >> PAGE_SHIFT;
    if (is_pvh())
        return MAX(mfn, ROUND_UP(start_info->page_count, CHUNK_PAGES));
    return is_own(mfn) ? 0 : mfn;
}

/* Sometimes one that is in lasting use as something else. */
u64 some_frame(enum role role)
{
    if (!one_in(16))
        return mfn_of(pool_page(role));
    if (one_in(2))
        return foreign_frame();
    if (role == ROLE_DATA)
        return mfn_of(kernel_root());
    return ONE_OF(start_info->console_mfn, start_info->shared_info >> PAGE_SHIFT);
}

/* A frame that is refused as a kernel root, or else maps the guest: nothing changes slot 0. */
u64 some_root(void)
{
    u64 mfn = mfn_of(page_in_role(ROLE_L4));

    if (one_in(4))
        return ONE_OF(mfn_of(kernel_root()), mfn_of(window_l1), foreign_frame());
    return mmu_update(mfn << PAGE_SHIFT, kernel_root()[0]) ? 0 : mfn;
}

/* Not 0 or 1, which lead to the guest itself. An L4's 256 to 271 are the hypervisor's. */
unsigned slot(void)
{
    return one_in(10) ? ONE_OF(255, 256, 257, 259, 271, 272, TOP_ENTRY) : 2 + below(2);
}

u64 some_entry(unsigned level)
{
    const u64 optional = PTE_WRITABLE | PTE_USER | PTE_ACCESSED | PTE_DIRTY | PTE_GLOBAL | BIT(52);
    u64 entry = some_frame(level > 1 || !one_in(8) ? level - 1 : below(5)) << PAGE_SHIFT;

    if (one_in(8))
        return 0;
    entry |= PTE_PRESENT | (random64() & optional) | (level > 1 ? PTE_WRITABLE : 0);
    return one_in(12) ? entry ^ BIT(one_in(2) ? below(12) : 40 + below(24)) : entry;
}

/* An address whose mapping, if it has one, the workers have made. */
u64 playground(void)
{
    u64 address = 0;

    if (one_in(2))
        return (u64)SHARED_AREA + slot() * PAGE_SIZE + slot() * sizeof(u64);
    for (unsigned level = 0; level <= 4; level++)
        address = address * TABLE_ENTRIES + slot();
    return (i64)(address << 19) >> 16;
}

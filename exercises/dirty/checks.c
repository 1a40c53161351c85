/*
 * A guest of just over a GiB, whose stores go through its nested tables and a TLB. Case 0 has pages
 * of 4 KiB and case 1 of 2 MiB, as on AMD-V; cases 2 and 3 are the same with the bits of EPT.
 */
#include <sys/mman.h>

#include "exercises/checks.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/vmx.h"
#include "mm/defences.h"
#include "test/host/pvh/machine.h"

enum { DIRTY_LOG = 121, CASES = 4, BLANK = 0x55 };

#define PAGES       ((GIB + 5 * MIB) / PAGE_SIZE)
#define CHUNKS      (ROUND_UP(PAGES, CHUNK_FRAMES) / CHUNK_FRAMES)
#define TABLE_ROOM  (2 * CHUNK_SIZE)
#define BITMAP      (4 * PAGE_SIZE) /* after the guest's own tables */
#define BITMAP_SIZE (PAGES / 8)
#define NOT_RAM     (3 * GIB)  /* but mapped, as a grant table is */
#define STRIDE      (16 * MIB) /* the most that a walk may cover before it gives way */
#define STRIDES     (GIB / STRIDE)

static const u64 samples[] = {3, 4, 511, 2048 + 77, GIB / PAGE_SIZE, PAGES - 1};

static unsigned leaf_level;
static mfn_t next_table = (CHUNKS + 1) * CHUNK_FRAMES;
static bool has_tlb, cached[PAGES], dirty[PAGES];

static void flush(const struct pvh_vcpu *vcpu)
{
    (void)vcpu;
    memset(cached, 0, sizeof(cached));
}

static pte_t *entry_at(u64 address, unsigned level, bool make)
{
    pte_t *entry = &pvh->machine->nested_root[table_index(address, 4)];

    for (unsigned at = 4; at > level; at--) {
        if (make && !*entry)
            *entry = pte_make(next_table++, PTE_TABLE & ~PTE_ACCESSED);
        if (!*entry || (*entry & PTE_LARGE))
            panic("the nested tables have no table of level %u for %#lx", at - 1, address);
        entry = (pte_t *)window_of(pte_mfn(*entry)) + table_index(address, at - 1);
    }
    return entry;
}

/* The linker sends these two here. No table may be made while a guest runs. */
pte_t *__wrap_map_entry(pte_t *root, struct arena *arena, u64 address, unsigned level);
pte_t *__wrap_map_entry(pte_t *root, struct arena *arena, u64 address, unsigned level)
{
    (void)arena;
    ASSERT(root == pvh->machine->nested_root);
    return entry_at(address, level, false);
}

/* How far a call has come is seen from one leaf in each stride. */
static struct {
    const pte_t *leaves[STRIDES];
    unsigned pauses, read_only;
} walk;

static void check_progress(void)
{
    bool reported = ram[BITMAP + BITMAP_SIZE - 1] == UINT8_MAX;
    unsigned read_only = 0;

    for (unsigned i = 0; i < STRIDES; i++)
        read_only += !(*walk.leaves[i] & PTE_WRITE);
    if (read_only > walk.read_only + 2)
        ck_abort_msg("it protected about %lu MiB without giving way",
                     (read_only - walk.read_only) * STRIDE / MIB);
    if (reported && walk.pauses < STRIDES - 1)
        ck_abort_msg("it gave way %u times while it reported a GiB, and %lu are due", walk.pauses,
                     STRIDES);
    walk.read_only = read_only;
}

void __wrap_hw_preempt_point(void);
void __wrap_hw_preempt_point(void)
{
    if (walk.leaves[0])
        check_progress();
    walk.pauses++;
}

static pte_t *leaf_of(u64 page)
{
    return entry_at(page * PAGE_SIZE, leaf_level, false);
}

static u64 leaf_pages(void)
{
    return table_span(leaf_level) / PAGE_SIZE;
}

static pte_t first_value(u64 page)
{
    mfn_t frame = pvh->vcpu->domain->ram[page / CHUNK_FRAMES] * CHUNK_FRAMES + page % CHUNK_FRAMES;

    return pte_make(frame, pvh_nested_flags() | (leaf_level == 2 ? PTE_LARGE : 0));
}

static void start(int number)
{
    static struct pvh_backend backend = {.flush = flush};
    static chunk_t chunks[CHUNKS];

    hw_memory = mmap(NULL, (CHUNKS + 1) * CHUNK_SIZE + TABLE_ROOM, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(hw_memory != MAP_FAILED);
    pvh_machine_start(number / 2 ? &pvh_kvm : &pvh_xen);
    guest_enter_long_mode();
    backend.leaf_flags = number / 2 ? EPT_WRITE_BACK | EPT_IGNORE_PAT : 0;
    pvh_backend = &backend;
    leaf_level = 1 + number % 2;
    defences.small_nested_pages = leaf_level == 1;
    for (unsigned i = 0; i < CHUNKS; i++)
        chunks[i] = i ? CHUNKS + 1 - i : 1;
    pvh->vcpu->domain->ram = chunks;
    pvh->vcpu->domain->pages = PAGES;
    pvh->vcpu->domain->vcpu_count = 1;
    pvh->machine->nested_root = window_of(next_table++);
    for (u64 page = 0; page < CHUNKS * CHUNK_FRAMES; page += leaf_pages())
        *entry_at(page * PAGE_SIZE, leaf_level, true) = first_value(page);
    *entry_at(NOT_RAM, 1, true) = pte_make(1, pvh_nested_flags());
    memset(dirty, true, sizeof(dirty));
}

static void note_dirty(u64 page)
{
    u64 first = ROUND_DOWN(page, leaf_pages());

    memset(dirty + first, true, MIN(leaf_pages(), PAGES - first));
}

static void fault(u64 address)
{
    u64 rip = pvh->registers.rip;

    ck_assert_msg(guest_exit((struct exit){.cause = CAUSE_NESTED_FAULT, .address = address}),
                  "the guest was given an exception");
    ck_assert_msg(pvh->registers.rip == rip, "rip has moved, so the store would never be made");
}

static void store(u64 page)
{
    if (!cached[page] && !(*leaf_of(page) & PTE_WRITE)) {
        fault(page * PAGE_SIZE + 0x123);
        ck_assert_msg(!pvh->vcpu->domain->ending, "a store to page %lu: %s", page, fake.printed);
        ck_assert_msg(*leaf_of(page) & PTE_WRITE, "a store to page %lu would fault for ever", page);
    }
    cached[page] = has_tlb;
    note_dirty(page);
}

static void store_samples(void)
{
    for (unsigned i = 0; i < COUNT_OF(samples); i++)
        store(samples[i]);
}

static long call(u64 number, u64 bitmap, u64 size)
{
    pvh->registers.rax = number;
    pvh->registers.rdi = bitmap;
    pvh->registers.rsi = size;
    ck_assert(guest_exit((struct exit){.cause = CAUSE_HYPERCALL}));
    return (long)pvh->registers.rax;
}

static const char *outcome(long result)
{
    static const char *const names[] = {[E_PERM] = "-E_PERM",
                                        [E_FAULT] = "-E_FAULT",
                                        [E_BUSY] = "-E_BUSY",
                                        [E_INVAL] = "-E_INVAL",
                                        [E_NOSYS] = "-E_NOSYS"};

    if (result >= 0)
        return "no error";
    return result >= -E_NOSYS && names[-result] ? names[-result] : "another error";
}

static void expect_log(u64 size)
{
    const u8 *bitmap = memset(ram + BITMAP, BLANK, BITMAP_SIZE + 1);
    long result = call(DIRTY_LOG, BITMAP, size), count = 0;

    ck_assert_msg(result >= 0, "the call gave %ld (%s)", result, outcome(result));
    for (u64 page = 0; page < PAGES; page++) {
        if ((bitmap[page / 8] >> page % 8 & 1) != dirty[page])
            ck_abort_msg("with %s pages: the stores have left page %lu %s, and its bit is %d",
                         leaf_level == 1 ? "small" : "large", page, dirty[page] ? "dirty" : "clean",
                         !dirty[page]);
        count += dirty[page];
    }
    ck_assert_msg(bitmap[BITMAP_SIZE] == BLANK, "it wrote beyond the bit of the last page");
    ck_assert_msg(result == count, "the call gave %ld, and %ld pages are dirty", result, count);
    memset(dirty, false, sizeof(dirty));
}

START_TEST(at_first_every_page_is_dirty)
{
    start(_i);
    expect_log(BITMAP_SIZE);
}

START_TEST(the_bitmap_shows_which_leaves_are_writable)
{
    start(_i);
    memset(dirty, false, sizeof(dirty));
    for (u64 page = 0; page < PAGES; page += leaf_pages())
        *leaf_of(page) &= ~PTE_WRITE;
    for (unsigned i = 0; i < COUNT_OF(samples); i++) {
        *leaf_of(samples[i]) |= PTE_WRITE;
        note_dirty(samples[i]);
    }
    expect_log(BITMAP_SIZE);
}

START_TEST(the_call_takes_only_the_right_to_write_and_only_from_ram)
{
    start(_i);
    expect_log(BITMAP_SIZE);
    for (u64 page = 0; page < PAGES; page += leaf_pages())
        if (*leaf_of(page) != (first_value(page) & ~PTE_WRITE))
            ck_abort_msg("the leaf of page %lu holds %#lx, and should hold %#lx", page,
                         *leaf_of(page), first_value(page) & ~PTE_WRITE);
    ck_assert_msg(*entry_at(NOT_RAM, 1, false) & PTE_WRITE, "a page beyond RAM was protected");
}

START_TEST(a_store_is_let_through_and_logged)
{
    start(_i);
    expect_log(BITMAP_SIZE);
    store_samples();
    ck_assert_msg(*leaf_of(0) == first_value(0) - (leaf_level == 1 ? PTE_WRITE : 0) &&
                      *leaf_of(3) == first_value(ROUND_DOWN(3, leaf_pages())),
                  "a fault should give its own leaf the right to write, and change nothing else");
    expect_log(BITMAP_SIZE);
    expect_log(BITMAP_SIZE);
}

START_TEST(no_store_hides_behind_the_tlb)
{
    start(_i);
    has_tlb = true;
    for (unsigned round = 0; round < 3; round++) {
        store_samples();
        expect_log(BITMAP_SIZE);
    }
}

START_TEST(a_large_guest_does_not_keep_its_cpu)
{
    start(_i);
    for (unsigned i = 0; i < STRIDES; i++)
        walk.leaves[i] = leaf_of(i * STRIDE / PAGE_SIZE);
    expect_log(BITMAP_SIZE);
    check_progress();
}

static void expect_error(long wanted, u64 bitmap, u64 size, const char *what)
{
    long result = call(DIRTY_LOG, bitmap, size);

    ck_assert_msg(result == wanted, "%s: the call gave %ld (%s), and should give %s", what, result,
                  outcome(result), outcome(wanted));
}

START_TEST(a_call_that_fails_loses_no_dirty_page)
{
    start(_i);
    expect_log(BITMAP_SIZE);
    store_samples();
    expect_error(-E_INVAL, BITMAP, BITMAP_SIZE - 1, "a bitmap that is a byte short");
    expect_error(-E_FAULT, GUEST_SIZE, BITMAP_SIZE, "a bitmap that is not mapped");
    expect_error(-E_FAULT, GUEST_SIZE - BITMAP_SIZE + 1, BITMAP_SIZE, "a last byte out of reach");
    expect_log(BIT(63));
}

START_TEST(only_the_kernel_of_a_guest_with_one_vcpu_may_ask)
{
    start(_i);
    pvh->vcpu->thread.mmu.mode = MODE_USER;
    expect_error(-E_PERM, BITMAP, BITMAP_SIZE, "in user mode");
    pvh->vcpu->thread.mmu.mode = MODE_KERNEL;
    pvh->vcpu->domain->vcpu_count = 2;
    expect_error(-E_BUSY, BITMAP, BITMAP_SIZE, "with two vCPUs");
    pvh->vcpu->domain->vcpu_count = 1;
    ck_assert_int_eq(call(DIRTY_LOG + 1, BITMAP, BITMAP_SIZE), -E_NOSYS);
    expect_log(BITMAP_SIZE);
}

START_TEST(a_fault_beyond_ram_still_crashes_the_guest)
{
    const u64 addresses[] = {CHUNKS * CHUNK_SIZE, 2 * GIB, NOT_RAM + PAGE_SIZE, BIT(48)};

    start(_i);
    expect_log(BITMAP_SIZE);
    for (unsigned i = 0; i < COUNT_OF(addresses); i++) {
        fault(addresses[i]);
        ck_assert_msg(pvh->vcpu->domain->ending == ENDING_CRASH,
                      "the guest lives on after a fault at %#lx", addresses[i]);
        pvh->vcpu->domain->ending = ENDING_NONE;
    }
    expect_log(BITMAP_SIZE);
}

const struct check checks[] = {
    {&at_first_every_page_is_dirty, CASES},
    {&the_bitmap_shows_which_leaves_are_writable, CASES},
    {&the_call_takes_only_the_right_to_write_and_only_from_ram, CASES},
    {&a_store_is_let_through_and_logged, CASES},
    {&no_store_hides_behind_the_tlb, 2},
    {&a_large_guest_does_not_keep_its_cpu, 2},
    {&a_call_that_fails_loses_no_dirty_page, 2},
    {&only_the_kernel_of_a_guest_with_one_vcpu_may_ask, 2},
    {&a_fault_beyond_ram_still_crashes_the_guest, 2},
    {0},
};

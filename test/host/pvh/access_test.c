/* A guest's pointers, in each paging mode. Entries are built by Intel SDM volume 3, chapter 4. */
#include "kernel/pvh/access.h"
#include "test/host/pvh/machine.h"
#include "test/host/support.h"

#define NOTHING   (-1)
#define DATA_PAGE 9
#define DATA      (DATA_PAGE * PAGE_SIZE + 0x123)
#define MARK      0xa7

/* In each mode, `address` leads to DATA through tables in pages 1 and up, by these entries. */
static const struct mode {
    u64 efer, cr4, cr3, address;
    unsigned entry_size, levels, entries[4];
} modes[] = {
    {0, 0, 0x1018, 0xc0805123, 4, 2, {0x1000 + 770 * 4, 0x2000 + 5 * 4}},
    {0, CR4_PAE, 0x1fe8, 0xc0805123, 8, 3, {0x1fe0 + 3 * 8, 0x2000 + 4 * 8, 0x3000 + 5 * 8}},
    {EFER_LMA,
     CR4_PAE,
     0x1abc,
     0xffff8080c0805123,
     8,
     4,
     {0x1000 + 257 * 8, 0x2000 + 3 * 8, 0x3000 + 4 * 8, 0x4000 + 5 * 8}},
};
enum { PAGING_32_BIT, PAGING_PAE, PAGING_LONG };

static void start(void)
{
    pvh_machine_start(&pvh_xen);
    ram[DATA] = MARK;
}

static void set_entry(const struct mode *mode, unsigned depth, pte_t pte)
{
    memcpy(ram + mode->entries[depth], &pte, mode->entry_size);
}

static pte_t usual_entry(const struct mode *mode, unsigned depth)
{
    return pte_make(depth + 1 == mode->levels ? DATA_PAGE : depth + 2, PTE_TABLE);
}

static const struct mode *enter(unsigned number)
{
    const struct mode *mode = &modes[number];

    pvh->cr0 |= CR0_PG;
    pvh->efer = mode->efer;
    pvh->cr3 = mode->cr3;
    pvh->cr4 = mode->cr4;
    for (unsigned depth = 0; depth < mode->levels; depth++)
        set_entry(mode, depth, usual_entry(mode, depth));
    return mode;
}

static int fetch(u64 address)
{
    u8 byte;

    return pvh_fetch(pvh, address, &byte) ? byte : NOTHING;
}

START_TEST(without_paging_an_address_is_physical_and_has_32_bits)
{
    ck_assert_int_eq(fetch(DATA), MARK);
    ck_assert_int_eq(fetch(BIT(32) + DATA), MARK);
    ck_assert_int_eq(fetch(GUEST_SIZE - 1), 0);
    ck_assert_int_eq(fetch(GUEST_SIZE), NOTHING);
}
END_TEST

START_TEST(every_entry_must_be_present_and_inside_the_domain)
{
    const struct mode *mode = enter(_i);

    for (unsigned depth = 0; depth < mode->levels; depth++) {
        ck_assert_int_eq(fetch(mode->address), MARK);
        set_entry(mode, depth, usual_entry(mode, depth) & ~PTE_PRESENT);
        ck_assert_int_eq(fetch(mode->address), NOTHING);
        set_entry(mode, depth, pte_make(GUEST_PAGES, PTE_TABLE));
        ck_assert_int_eq(fetch(mode->address), NOTHING);
        set_entry(mode, depth, PTE_ADDRESS | PTE_TABLE);
        ck_assert_int_eq(fetch(mode->address), NOTHING);
        set_entry(mode, depth, usual_entry(mode, depth));
    }
    pvh->cr3 += GUEST_SIZE;
    ck_assert_int_eq(fetch(mode->address), NOTHING);
}
END_TEST

/* Bit 12 of such an entry is a cache bit, and no part of the address. */
START_TEST(a_directory_maps_a_large_page)
{
    const struct mode *mode = enter(_i);
    u64 base = mode->address & -(4 * MIB);

    pvh->cr4 |= CR4_PSE;
    set_entry(mode, mode->levels - 2, PTE_TABLE | PTE_LARGE | BIT(12));
    ck_assert_int_eq(fetch(base + DATA), MARK);
    ck_assert_int_eq(fetch(base + GUEST_SIZE), NOTHING);
}
END_TEST

START_TEST(large_pages_of_32_bit_paging_need_pse)
{
    const struct mode *mode = enter(PAGING_32_BIT);

    set_entry(mode, 0, usual_entry(mode, 0) | PTE_LARGE);
    ck_assert_int_eq(fetch(mode->address), MARK);
}
END_TEST

START_TEST(long_mode_has_gib_pages_and_canonical_addresses)
{
    const struct mode *mode = enter(PAGING_LONG);

    ck_assert_int_eq(fetch(mode->address & ~BIT(63)), NOTHING);
    set_entry(mode, 1, PTE_TABLE | PTE_LARGE | PTE_NO_EXEC);
    ck_assert_int_eq(fetch((mode->address & -GIB) + DATA), MARK);
}
END_TEST

START_TEST(data_is_copied_in_every_mode)
{
    const struct mode *mode = enter(_i);
    u8 byte = 0;

    ck_assert(pvh_copy_in(&byte, mode->address, 1) && byte++ == MARK);
    ck_assert(pvh_copy_out(mode->address, &byte, 1) && ram[DATA] == MARK + 1);
    set_entry(mode, mode->levels - 1, usual_entry(mode, mode->levels - 1) & ~PTE_WRITE);
    ck_assert(!pvh_copy_out(mode->address, &byte, 1));
}
END_TEST

START_TEST(writing_needs_the_right_at_every_level)
{
    const struct mode *mode = enter(PAGING_LONG);
    u8 byte = 0;

    set_entry(mode, _i, usual_entry(mode, _i) & ~PTE_WRITE);
    ck_assert(!pvh_copy_out(mode->address, &byte, 1));
    ck_assert(pvh_copy_in(&byte, mode->address, 1));
    ck_assert_int_eq(byte, MARK);
}
END_TEST

START_TEST(a_copy_follows_each_page_by_itself)
{
    const struct mode *mode = enter(PAGING_LONG);
    u64 address = ROUND_UP(mode->address, PAGE_SIZE) - 2;
    char back[5];

    ck_assert(!pvh_copy_in(back, address, sizeof(back)));
    *(pte_t *)(ram + mode->entries[3] + sizeof(pte_t)) = pte_make(7, PTE_TABLE);
    ck_assert(pvh_copy_out(address, "abcd", sizeof(back)));
    ck_assert_str_eq((char *)ram + (DATA_PAGE + 1) * PAGE_SIZE - 2, "ab");
    ck_assert_str_eq((char *)ram + 7 * PAGE_SIZE, "cd");
    ck_assert(pvh_copy_in(back, address, sizeof(back)));
    ck_assert_str_eq(back, "abcd");
}
END_TEST

START_TEST(a_physical_write_stays_in_one_page_of_the_domain)
{
    const struct domain *domain = pvh->vcpu->domain;

    ck_assert(pvh_write_physical(domain, PAGE_SIZE - 2, "ab", 2));
    ck_assert(!pvh_write_physical(domain, PAGE_SIZE - 1, "cd", 2));
    ck_assert(!pvh_write_physical(domain, GUEST_SIZE, "e", 1));
    ck_assert_str_eq((char *)ram + PAGE_SIZE - 2, "ab");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, without_paging_an_address_is_physical_and_has_32_bits);
    tcase_add_loop_test(tests, every_entry_must_be_present_and_inside_the_domain, 0,
                        COUNT_OF(modes));
    tcase_add_loop_test(tests, a_directory_maps_a_large_page, 0, COUNT_OF(modes));
    tcase_add_test(tests, large_pages_of_32_bit_paging_need_pse);
    tcase_add_test(tests, long_mode_has_gib_pages_and_canonical_addresses);
    tcase_add_loop_test(tests, data_is_copied_in_every_mode, 0, COUNT_OF(modes));
    tcase_add_loop_test(tests, writing_needs_the_right_at_every_level, 0,
                        modes[PAGING_LONG].levels);
    tcase_add_test(tests, a_copy_follows_each_page_by_itself);
    tcase_add_test(tests, a_physical_write_stays_in_one_page_of_the_domain);
}

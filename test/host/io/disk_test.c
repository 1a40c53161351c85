#include "guest/io/job.h"
#include "test/host/io/machine.h"
#include "test/host/support.h"

#define LAST (PAGE_SIZE / SECTOR_SIZE - 1)

static union disk_slot one_page(u8 operation, u64 sector, u32 grant)
{
    return (union disk_slot){
        .direct = {operation, operation != DISK_FLUSH, 7, sector, {{grant, 0, LAST}}}};
}

static void submit(unsigned domain, unsigned page, union disk_slot slot)
{
    guest_request(domain, page, &slot);
    machine_signal(domain, page == PAGE_DISK ? LINK_DISK : LINK_READ_ONLY);
}

static int status_of(unsigned page, union disk_slot slot)
{
    u32 index = ring_of(1, page)->requests_produced;

    submit(1, page, slot);
    devices_finish();
    ck_assert_uint_eq(ring_of(1, page)->responses_produced, index + 1);
    return ((union disk_slot *)guest_slot(1, page, index))->response.status;
}

static void connect_guests(void)
{
    machine_start();
    guest_connect(1);
    guest_connect(2);
}

START_TEST(a_write_and_a_flush_are_answered_only_after_the_host)
{
    memset(guests[1].pages[PAGE_FREE], 'w', PAGE_SIZE);
    submit(1, PAGE_DISK, one_page(DISK_WRITE, 8, PAGE_FREE));
    submit(1, PAGE_DISK, one_page(DISK_FLUSH, 0, 0));
    for (unsigned done = 0; done < 2; done++) {
        machine_settle();
        ck_assert_uint_eq(ring_of(1, PAGE_DISK)->responses_produced, done);
        device_work(DEVICE_DISK, 1);
    }
    ck_assert_uint_eq(disk_images[DEVICE_DISK].flushes, 1);
    ck_assert_mem_eq(disk_images[DEVICE_DISK].bytes + PAGE_SIZE, guests[1].pages[PAGE_FREE],
                     PAGE_SIZE);
}

START_TEST(what_is_out_of_bounds_or_read_only_is_refused)
{
    union disk_slot backwards = one_page(DISK_READ, 0, PAGE_FREE), many = backwards;

    backwards.direct.segments[0] = (struct disk_segment){PAGE_FREE, 2, 1};
    many.direct.count = DIRECT_SEGMENTS + 1;
    ck_assert_int_eq(status_of(PAGE_DISK, backwards), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, many), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_READ, DISK_SECTORS - LAST, PAGE_FREE)),
                     DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_READ, -1UL, PAGE_FREE)), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_READ, 0, GUEST_PAGES)), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_WRITE, 0, GUEST_PAGES)), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(5, 0, PAGE_FREE)), DISK_UNSUPPORTED);
    ck_assert_int_eq(status_of(PAGE_READ_ONLY, one_page(DISK_WRITE, 0, PAGE_FREE)), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_READ_ONLY, one_page(DISK_READ, 0, PAGE_FREE)), DISK_OK);
}

START_TEST(after_a_failed_flush_no_write_succeeds)
{
    disk_images[DEVICE_DISK].fails = true;
    ck_assert_int_lt(status_of(PAGE_DISK, one_page(DISK_FLUSH, 0, 0)), DISK_UNSUPPORTED);
    assert_contains(reported, "could not flush first's disk xvda");
    disk_images[DEVICE_DISK].fails = false;
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_WRITE, 0, PAGE_FREE)), DISK_ERROR);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE)), DISK_OK);
}

START_TEST(a_read_of_one_life_never_lands_in_the_next)
{
    submit(1, PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE));
    machine_settle();
    machine_restart(1);
    guest_connect(1);
    ck_assert_uint_eq(guest_backend_state(1, DISK_FOLDER), BUS_WAITING);
    devices_finish();
    ck_assert_uint_eq(guest_backend_state(1, DISK_FOLDER), BUS_CONNECTED);
    ck_assert(!(guests[1].pages_written & BIT(PAGE_FREE)));
    ck_assert_uint_eq(ring_of(1, PAGE_DISK)->responses_produced, 0);
    ck_assert_int_eq(status_of(PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE)), DISK_OK);
}

START_TEST(a_flood_delays_another_guest_by_one_turn)
{
    union disk_slot slot = one_page(DISK_WRITE, 0, PAGE_FREE);

    slot.direct.count = DIRECT_SEGMENTS;
    for (unsigned i = 0; i < DISK_SLOTS; i++)
        submit(1, PAGE_DISK, slot);
    submit(2, PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE));
    job_run_next();
    job_run_next();
    ck_assert_uint_eq(device_work(DEVICE_OTHER_DISK, 1), 1);
    ck_assert_uint_lt(device_work(DEVICE_DISK, DISK_SLOTS), DISK_SLOTS);
}

START_TEST(more_requests_than_slots_break_only_that_ring)
{
    ring_of(1, PAGE_DISK)->requests_produced = DISK_SLOTS + 1;
    machine_signal(1, LINK_DISK);
    devices_finish();
    ck_assert_uint_eq(ring_of(1, PAGE_DISK)->responses_produced, 0);
    ck_assert_int_eq(status_of(PAGE_READ_ONLY, one_page(DISK_READ, 0, PAGE_FREE)), DISK_OK);
}

START_TEST(an_event_is_sent_only_if_asked_for)
{
    status_of(PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE));
    status_of(PAGE_DISK, one_page(DISK_READ, 0, PAGE_FREE));
    ck_assert_uint_eq(guests[1].events[LINK_DISK], 1);
}

/* As GRUB for PVH writes them: 108 bytes each, with the id at 4. */
START_TEST(a_32_bit_front_end_has_its_own_layout)
{
    struct ring_page *ring = memset(ring_of(1, PAGE_DISK), 0, PAGE_SIZE);

    guest_put(1, DISK_FOLDER, "state", BUS_STARTING);
    guest_ask(1, STORE_WRITE, DISK_FOLDER "/protocol", "x86_32-abi");
    guest_put(1, DISK_FOLDER, "state", BUS_READY);
    for (u32 i = 0; i < 2; i++) {
        const u32 words[] = {DISK_READ | 1 << 8, 70 + i, 0, 8 * i, 0, PAGE_FREE, LAST << 8};
        u8 *slot = ring->slots + 108UL * i;

        disk_images[DEVICE_DISK].bytes[PAGE_SIZE * i] = 'a' + i;
        memcpy(slot, words, sizeof(words));
        ring->requests_produced++;
        machine_signal(1, LINK_DISK);
        devices_finish();
        ck_assert_uint_eq(ring->responses_produced, i + 1);
        ck_assert(slot[0] == 70 + i && slot[10] == DISK_OK);
        ck_assert_uint_eq(guests[1].pages[PAGE_FREE][0], 'a' + i);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, connect_guests, NULL);
    tcase_add_test(tests, a_write_and_a_flush_are_answered_only_after_the_host);
    tcase_add_test(tests, what_is_out_of_bounds_or_read_only_is_refused);
    tcase_add_test(tests, a_32_bit_front_end_has_its_own_layout);
    tcase_add_test(tests, after_a_failed_flush_no_write_succeeds);
    tcase_add_test(tests, a_read_of_one_life_never_lands_in_the_next);
    tcase_add_test(tests, a_flood_delays_another_guest_by_one_turn);
    tcase_add_test(tests, more_requests_than_slots_break_only_that_ring);
    tcase_add_test(tests, an_event_is_sent_only_if_asked_for);
}

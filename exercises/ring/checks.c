/* The student's front end, against back_end.c. In case 1 the counts soon wrap around. */
#include "exercises/checks.h"
#include "exercises/ring/back_end.h"
#include "test/model/random.h"

#define REQUESTS    20000
#define FIRST_ID    BIT(40)
#define MOST_PAGES  1000
#define FIRST_GRANT 5000
#define BASE_SECTOR BIT(33)

static struct queue *queue;
static unsigned added, served;
static bool was_served[REQUESTS], was_answered[REQUESTS];

static int status_for(u64 id)
{
    return id % 5 ? DISK_OK : DISK_ERROR;
}

static int serve_numbered(const union disk_slot *request)
{
    u64 number = request->direct.id - FIRST_ID;

    if (number >= REQUESTS || was_served[number] || request->direct.sector != number ||
        request->direct.segments[DIRECT_SEGMENTS - 1].grant != number)
        ck_abort_msg("the back end read a slot that held no new request, or only part of one");
    was_served[number] = true;
    served++;
    return status_for(request->direct.id);
}

static void start(int number, struct back_end settings)
{
    back = settings;
    back.serve = serve_numbered;
    queue = back_end_start(number ? -20U : 0);
}

static bool try_add(void)
{
    union disk_slot request = {.direct = {DISK_READ, DIRECT_SEGMENTS, FIRST_ID + added, added}};

    request.direct.segments[DIRECT_SEGMENTS - 1].grant = added;
    bool taken = queue_add(queue, &request);
    added += taken;
    return taken;
}

static void add(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!try_add())
            ck_abort_msg("request %u was refused, though the ring has room", added + 1);
}

static void check_answer(struct answer answer)
{
    u64 number = answer.id - FIRST_ID;

    if (number >= REQUESTS || !was_served[number] || was_answered[number])
        ck_abort_msg("an answer has the id %#lx, which no new response has", answer.id);
    if (answer.status != status_for(answer.id))
        ck_abort_msg("an answer has the status %d, and its response %d", answer.status,
                     status_for(answer.id));
    was_answered[number] = true;
}

static void take(bool wait)
{
    struct answer answer = {0};

    if (wait)
        queue_wait(queue, &answer);
    else if (!queue_take(queue, &answer))
        ck_abort_msg("queue_take() found no response, though there is one");
    check_answer(answer);
}

START_TEST(requests_are_shown_only_when_pushed)
{
    start(_i, (struct back_end){.polls = true, .eager = true});
    add(25);
    back_end_finish();
    ck_assert_msg(!served, "the back end saw %u requests before the push", served);
    queue_push(queue);
    back_end_finish();
    ck_assert_msg(served == 25, "the back end saw %u of 25 requests", served);
}

START_TEST(the_ring_holds_32_requests)
{
    start(_i, (struct back_end){.polls = true});
    add(DISK_SLOTS);
    ck_assert_msg(!try_add(), "a 33rd request was accepted");
    queue_push(queue);
    back_end_finish();
    ck_assert_msg(served == DISK_SLOTS, "the back end saw %u of 32 requests", served);
}

START_TEST(a_slot_is_free_only_when_its_response_has_been_read)
{
    start(_i, (struct back_end){.polls = true});
    add(DISK_SLOTS);
    queue_push(queue);
    back_end_finish();
    ck_assert_msg(!try_add(), "a request has overwritten a response that was not yet read");
    take(false);
    add(1);
    for (unsigned i = 1; i < DISK_SLOTS; i++)
        take(false);
    ck_assert_msg(!queue_take(queue, &(struct answer){0}), "a 33rd response was found");
}

START_TEST(each_response_is_read_once_in_whatever_order)
{
    start(_i, (struct back_end){.polls = true, .eager = true});
    for (unsigned answers = 0, turns = 0; answers < REQUESTS; turns++) {
        struct answer answer = {0};

        if (turns == 100 * REQUESTS)
            ck_abort_msg("only %u of %u requests were answered", answers, REQUESTS);
        if (added < REQUESTS && one_in(2))
            try_add();
        if (one_in(4))
            queue_push(queue);
        if (one_in(2) && queue_take(queue, &answer)) {
            check_answer(answer);
            answers++;
        }
    }
}

START_TEST(the_back_end_is_notified_only_if_it_has_asked)
{
    start(_i, (struct back_end){0});
    queue_push(queue);
    ck_assert_msg(!back.notified, "a push of nothing sent an event");
    add(25);
    queue_push(queue);
    ck_assert_msg(back.notified == 1, "a sleeping back end got %u events", back.notified);
    add(2);
    queue_push(queue);
    ck_assert_msg(back.notified == 1, "a second event went to a back end that had not asked");
    back_end_finish();
    add(1);
    queue_push(queue);
    ck_assert_msg(back.notified == 2, "the back end asked again, and got no event");
}

static void converse(void)
{
    for (unsigned answers = 0; answers < REQUESTS - DISK_SLOTS;) {
        if (added == answers || (added - answers < 4 && one_in(2))) {
            add(1 + random_below(2));
            queue_push(queue);
        } else {
            take(true);
            answers++;
        }
    }
    ck_assert_msg(back.sleeps, "the front end never slept");
}

START_TEST(a_waiter_sleeps_and_may_wake_for_no_reason)
{
    start(_i, (struct back_end){.restless = true});
    converse();
}

START_TEST(no_event_is_lost)
{
    start(_i, (struct back_end){.eager = true});
    converse();
}

START_TEST(no_event_is_lost_when_a_load_overtakes_a_store)
{
    start(_i, (struct back_end){.eager = true, .buffered = true});
    converse();
}

static struct {
    u8 operation;
    u32 pages, bad_page;
    bool moved[MOST_PAGES];
} job;

static int serve_pages(const union disk_slot *request)
{
    u64 offset = request->direct.sector - BASE_SECTOR, first = offset / SECTORS_PER_PAGE;
    unsigned count = request->direct.count;

    if (request->direct.operation != job.operation || !count || count > DIRECT_SEGMENTS)
        ck_abort_msg("a request has operation %u and count %u", request->direct.operation, count);
    for (unsigned i = 0; i < count; i++) {
        struct disk_segment segment = request->direct.segments[i];
        u64 page = first + i;

        if (offset % SECTORS_PER_PAGE || page >= job.pages || job.moved[page] ||
            segment.grant != FIRST_GRANT - page)
            ck_abort_msg("segment %u of the request for sector %#lx is a wrong page, or a repeat",
                         i, request->direct.sector);
        if (segment.first || segment.last != SECTORS_PER_PAGE - 1)
            ck_abort_msg("a segment runs from sector %u to %u", segment.first, segment.last);
        job.moved[page] = true;
    }
    served++;
    return job.bad_page - first < count ? DISK_ERROR : DISK_OK;
}

static void transfer(u8 operation, u32 pages, u32 bad_page)
{
    static u32 grants[MOST_PAGES];
    int wanted = bad_page < pages ? DISK_ERROR : DISK_OK;

    for (unsigned i = 0; i < pages; i++)
        grants[MOST_PAGES - pages + i] = FIRST_GRANT - i;
    job = (__typeof__(job)){operation, pages, bad_page, {0}};
    served = 0;
    back.serve = serve_pages;

    int status = queue_transfer(queue, operation, BASE_SECTOR, grants + MOST_PAGES - pages, pages);
    ck_assert_msg(status == wanted, "it gave %d, and should give %d", status, wanted);
    ck_assert_msg(queue->consumed == queue->produced && back.answered == queue->produced,
                  "it returned with requests under way, which may yet write to the pages");
    for (unsigned i = 0; i < pages && wanted == DISK_OK; i++)
        if (!job.moved[i])
            ck_abort_msg("page %u of %u was left out", i, pages);
}

START_TEST(a_transfer_moves_each_page_once)
{
    const u32 sizes[] = {1, 0, 11, 12, 352, 353, MOST_PAGES};

    start(_i, (struct back_end){.eager = true});
    for (unsigned i = 0; i < COUNT_OF(sizes); i++)
        transfer(i % 2 ? DISK_WRITE : DISK_READ, sizes[i], MOST_PAGES);
}

START_TEST(a_transfer_fills_its_requests_and_the_ring)
{
    start(_i, (struct back_end){0});
    transfer(DISK_READ, MOST_PAGES, MOST_PAGES);
    ck_assert_msg(served == 91, "1000 pages took %u requests, and fit in 91", served);
    ck_assert_msg(back.most_in_flight == DISK_SLOTS, "the back end never had more than %u at once",
                  back.most_in_flight);
}

START_TEST(a_transfer_that_fails_waits_for_all_its_requests)
{
    start(_i, (struct back_end){0});
    for (u32 bad_page = 0; bad_page < MOST_PAGES; bad_page += 111)
        transfer(DISK_READ, MOST_PAGES, bad_page);
}

const struct check checks[] = {
    {&requests_are_shown_only_when_pushed, 2},
    {&the_ring_holds_32_requests, 2},
    {&a_slot_is_free_only_when_its_response_has_been_read, 2},
    {&each_response_is_read_once_in_whatever_order, 2},
    {&the_back_end_is_notified_only_if_it_has_asked, 2},
    {&a_waiter_sleeps_and_may_wake_for_no_reason, 2},
    {&no_event_is_lost, 2},
    {&no_event_is_lost_when_a_load_overtakes_a_store, 2},
    {&a_transfer_moves_each_page_once, 2},
    {&a_transfer_fills_its_requests_and_the_ring, 2},
    {&a_transfer_that_fails_waits_for_all_its_requests, 2},
    {0},
};

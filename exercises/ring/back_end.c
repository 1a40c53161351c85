#include "exercises/ring/back_end.h"
#include "exercises/accesses.h"
#include "test/host/support.h"
#include "test/model/random.h"

#define PATIENCE 100000 /* accesses, while the back end can do nothing */

struct back_end back;
u64 random_state = 1;

static struct ring_page page;
static struct {
    u32 requests_produced, response_event;
} seen; /* of the front end's stores */

static union disk_slot in_flight[DISK_SLOTS];
static bool asleep, event_pending;
static unsigned accesses;

static union disk_slot *slot_at(u32 count)
{
    return (union disk_slot *)page.slots + count % DISK_SLOTS;
}

void full_fence(void)
{
    seen.requests_produced = page.requests_produced;
    seen.response_event = page.response_event;
}

/* With no request left, it asks for an event, looks once more, and only then sleeps. */
static void look_for_request(void)
{
    if (seen.requests_produced - back.answered > DISK_SLOTS)
        ck_abort_msg("requests_produced is %u, with %u responses made: the ring has overflowed",
                     seen.requests_produced, back.answered);
    if (seen.requests_produced != back.taken) {
        in_flight[back.taken - back.answered] = *slot_at(back.taken);
        back.taken++;
        back.most_in_flight = MAX(back.most_in_flight, back.taken - back.answered);
    } else if (page.request_event != back.taken + 1) {
        page.request_event = back.taken + 1;
    } else {
        asleep = true;
    }
}

/* Requests finish in any order. */
static void answer_one(void)
{
    unsigned count = back.taken - back.answered, chosen = random_below(count);
    union disk_slot request = in_flight[chosen];
    union disk_slot *slot = memset(slot_at(back.answered), UINT8_MAX, sizeof(*slot));

    in_flight[chosen] = in_flight[count - 1];
    slot->response.id = request.direct.id;
    slot->response.operation = request.direct.operation;
    slot->response.status = (int16_t)back.serve(&request);
    page.responses_produced = ++back.answered;
    event_pending |= seen.response_event == back.answered;
    accesses = 0;
}

/* False if it has nothing to do. Unless it is eager, it takes all requests before it answers. */
static bool step(void)
{
    bool busy = back.taken != back.answered;

    if (back.polls && seen.requests_produced != back.taken)
        asleep = false;
    if (!asleep && !(busy && back.eager && one_in(2)))
        look_for_request();
    else if (busy)
        answer_one();
    else
        return false;
    return true;
}

void before_access(const volatile void *address)
{
    if (!access_is_atomic && (u64)address - (u64)&page < 4 * sizeof(u32))
        ck_abort_msg("a count of the page was read or written without an __atomic function");
    if (++accesses == PATIENCE)
        ck_abort_msg("the front end spins: %u accesses, and no response has come", PATIENCE);
    if (!back.buffered || one_in(16))
        full_fence();
    for (unsigned steps = back.eager && one_in(3) ? random_below(6) : 0; steps; steps--)
        step();
}

static void notify(void)
{
    full_fence();
    back.notified++;
    asleep = false;
}

static void sleep_for_event(void)
{
    full_fence();
    back.sleeps++;
    while (!event_pending && !(back.restless && one_in(4))) {
        if (step())
            continue;
        if (back.taken != page.requests_produced)
            ck_abort_msg("both ends sleep: the back end was not told of a request");
        ck_abort_msg("both ends sleep: response_event is %u, and responses_produced %u",
                     page.response_event, page.responses_produced);
    }
    event_pending = false;
}

struct queue *back_end_start(u32 first)
{
    static struct queue queue;

    page = (struct ring_page){first, first + 1, first, first + 1, {0}, {0}};
    queue = (struct queue){&page, notify, sleep_for_event, first, first, first};
    back.taken = back.answered = first;
    back.notified = back.sleeps = back.most_in_flight = accesses = 0;
    asleep = true;
    event_pending = false;
    full_fence();
    return &queue;
}

void back_end_finish(void)
{
    full_fence();
    while (step())
        continue;
}

/*
 * Each end stores its own count and then loads the other's wish, or stores its wish and then loads
 * the other's count. With a full fence between, at least one of them sees what the other has done.
 */
#include "exercises/ring/queue.h"

#define PAGE_SECTORS (PAGE_SIZE / SECTOR_SIZE)

static union disk_slot *slot_for(const struct queue *queue, u32 count)
{
    return (union disk_slot *)queue->page->slots + count % DISK_SLOTS;
}

static bool is_full(const struct queue *queue)
{
    return queue->produced - queue->consumed == DISK_SLOTS;
}

static void store_and_fence(u32 *place, u32 value)
{
    __atomic_store_n(place, value, __ATOMIC_SEQ_CST);
}

bool queue_add(struct queue *queue, const union disk_slot *request)
{
    if (is_full(queue))
        return false;
    *slot_for(queue, queue->produced++) = *request;
    return true;
}

void queue_push(struct queue *queue)
{
    u32 new = queue->produced - queue->pushed;

    queue->pushed = queue->produced;
    store_and_fence(&queue->page->requests_produced, queue->pushed);
    if (queue->pushed - __atomic_load_n(&queue->page->request_event, __ATOMIC_SEQ_CST) < new)
        queue->notify();
}

bool queue_take(struct queue *queue, struct answer *answer)
{
    if (__atomic_load_n(&queue->page->responses_produced, __ATOMIC_SEQ_CST) == queue->consumed)
        return false;

    const union disk_slot *slot = slot_for(queue, queue->consumed++);
    *answer = (struct answer){slot->response.id, slot->response.status};
    return true;
}

void queue_wait(struct queue *queue, struct answer *answer)
{
    if (queue_take(queue, answer))
        return;
    store_and_fence(&queue->page->response_event, queue->consumed + 1);
    while (!queue_take(queue, answer))
        queue->sleep();
}

int queue_transfer(struct queue *queue, u8 operation, u64 sector, const u32 *grants, u32 pages)
{
    int status = DISK_OK;

    for (u32 next = 0; next < pages || queue->consumed != queue->produced;) {
        struct answer answer;

        while (next < pages && !is_full(queue)) {
            union disk_slot request = {.direct = {operation, MIN(pages - next, DIRECT_SEGMENTS),
                                                  next, sector + next * PAGE_SECTORS}};

            for (unsigned i = 0; i < request.direct.count; i++)
                request.direct.segments[i] =
                    (struct disk_segment){grants[next++], 0, PAGE_SECTORS - 1};
            queue_add(queue, &request);
        }
        queue_push(queue);
        queue_wait(queue, &answer);
        if (answer.status != DISK_OK)
            status = answer.status;
    }
    return status;
}

/* Fails: a slot is free only when its response has been read */
static bool is_full(const struct queue *queue)
{
    return queue->produced - READ_ONCE(queue->page->responses_produced) == DISK_SLOTS;
}

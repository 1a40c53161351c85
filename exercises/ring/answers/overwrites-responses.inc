/* Fails: a slot is free only when its response has been read */
static bool is_full(const struct queue *queue)
{
    u32 answered = __atomic_load_n(&queue->page->responses_produced, __ATOMIC_ACQUIRE);

    return queue->produced - answered == DISK_SLOTS;
}

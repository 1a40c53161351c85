/* Fails: no event is lost */
void queue_wait(struct queue *queue, struct answer *answer)
{
    while (!queue_take(queue, answer)) {
        store_and_fence(&queue->page->response_event, queue->consumed + 1);
        queue->sleep();
    }
}

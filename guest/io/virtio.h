/* The host's devices (Virtio 1.2, sections 2.7, 3.1 and 4.1). They are trusted, unlike guests. */
#pragma once

#include "guest/io/job.h"

#define VIRTQUEUE_SIZE 128 /* descriptors */

struct virtqueue {
    struct virtqueue_page *page;
    u8 device;
    u16 index, notify_offset;
    u16 added, kicked, taken;
};

struct virtio {
    u8 device;
    u32 features; /* that are wanted, of the kind's own */
    unsigned queue_count;
    struct job *job; /* is woken when a queue has something to take */

    struct virtqueue queues[2];
    struct virtio *next;
};

/* Needs the first four fields. */
void virtio_open(struct virtio *virtio);

/*
 * A device that has met a request it cannot parse does no more until reset, which loses them all.
 */
bool virtio_is_broken(const struct virtio *virtio);
void virtio_reset(struct virtio *virtio);

/* From the kind's own registers. */
u32 virtio_read_config(const struct virtio *virtio, unsigned offset);

void virtio_interrupt(void);

struct virtio_buffer {
    const void *bytes; /* contiguous to a device */
    u32 size;
    bool is_written; /* by the device; those come last */
};

/* The request takes `count` descriptors from `head` on, which the caller shares out. */
void virtqueue_add(struct virtqueue *queue, u16 head, const struct virtio_buffer *buffers,
                   unsigned count);
void virtqueue_kick(struct virtqueue *queue);

struct virtio_done {
    u32 head, written;
};
bool virtqueue_take(struct virtqueue *queue, struct virtio_done *done);

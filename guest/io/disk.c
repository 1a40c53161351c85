/*
 * A disk: Xen's block protocol in front, a virtio block device behind. Nothing is cached here.
 * A write or a flush is answered only when the host has answered it.
 */
#include "guest/io/backends.h"
#include "guest/io/copy.h"
#include "guest/io/ring.h"
#include "guest/io/virtio_registers.h"

#define MOST_SEGMENTS     32
#define BUFFER_SIZE       (MOST_SEGMENTS * PAGE_SIZE)
#define DESCRIPTORS       3 /* for each request: the header, the data and the status */
#define SEGMENTS_PER_TURN 256

/*
 * Linux takes DISK_ERROR from a flush to mean that no flush is needed, and reports success.
 * After any other error it sends no more flushes, so later writes must fail.
 */
#define DISK_FLUSH_ERROR (-5)

struct request {
    struct block_header header ALIGNED(32); /* so that it lies within a page */
    u8 status;
    u8 operation;
    u64 id;
    u8 *buffer;
    unsigned count;
    struct disk_segment segments[MOST_SEGMENTS];
};

struct disk {
    struct backend backend;
    struct virtio virtio;
    struct ring ring;
    u64 sectors;
    bool lost_writes;  /* a flush has failed, so the guest must not believe in later writes */
    bool has_reported; /* in this life of the guest */
    u32 idle;          /* by request */
    struct request requests[DISK_SLOTS];
};

static struct disk *disk_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct disk, backend);
}

static void answer(struct disk *disk, const struct request *request, int status)
{
    struct disk_response *response = ring_slot(&disk->ring, disk->ring.answered++);

    response->id = request->id;
    response->operation = request->operation;
    response->status = (int16_t)status;
}

/* The next request. One from a 32-bit front end is given its padding, in `room`. */
static const union disk_slot *take_slot(struct ring *ring, union disk_slot *room)
{
    const size_t id = offsetof(union disk_slot, direct.id);
    const void *slot = ring_slot(ring, ring->taken++);

    if (ring->slot_size == sizeof(*room))
        return slot;
    memcpy(room, slot, id - DISK_PADDING);
    memcpy((u8 *)room + id, (const u8 *)slot + id - DISK_PADDING, sizeof(*room) - id);
    return room;
}

static u32 size_of(struct disk_segment segment)
{
    return (segment.last - segment.first + 1) * SECTOR_SIZE;
}

/* Between the request's buffer and the guest's pages. */
static bool move_data(const struct disk *disk, const struct request *request)
{
    const u8 *next = request->buffer;
    bool failed = false;

    for (unsigned i = 0; i < request->count; i++) {
        struct disk_segment segment = request->segments[i];
        struct io_place page =
            granted(disk->ring.domain, segment.grant, segment.first * SECTOR_SIZE);

        if (request->operation == DISK_READ)
            copy(page, own(next), size_of(segment), &failed);
        else
            copy(own(next), page, size_of(segment), &failed);
        next += size_of(segment);
    }
    copy_flush();
    return !failed;
}

static bool read_slot(const struct disk *disk, struct request *request, const union disk_slot *slot)
{
    bool is_indirect = slot->direct.operation == DISK_INDIRECT, failed = false;

    request->id = slot->direct.id;
    request->header.sector = slot->direct.sector;
    request->operation = is_indirect ? slot->indirect.operation : slot->direct.operation;
    request->count = is_indirect ? slot->indirect.count : slot->direct.count;
    if (request->count > (is_indirect ? MOST_SEGMENTS : DIRECT_SEGMENTS))
        return false;
    if (is_indirect) {
        copy(own(request->segments), granted(disk->ring.domain, slot->indirect.list, 0),
             request->count * sizeof(struct disk_segment), &failed);
        copy_flush();
    } else {
        for (unsigned i = 0; i < request->count; i++)
            request->segments[i] = slot->direct.segments[i];
    }
    return !failed;
}

/* In bytes, or 0 unless it is a range of the disk. */
static u32 checked_size(const struct disk *disk, const struct request *request)
{
    u64 sector = request->header.sector;
    u32 size = 0;

    for (unsigned i = 0; i < request->count; i++) {
        struct disk_segment segment = request->segments[i];

        if (segment.first > segment.last || segment.last >= PAGE_SIZE / SECTOR_SIZE)
            return 0;
        size += size_of(segment);
    }
    return sector < disk->sectors && size / SECTOR_SIZE <= disk->sectors - sector ? size : 0;
}

static void submit(struct disk *disk, struct request *request, u32 type, u32 size)
{
    struct virtio_buffer header = {&request->header, sizeof(request->header), false};
    struct virtio_buffer data = {request->buffer, size, type == BLOCK_READ};
    struct virtio_buffer status = {&request->status, 1, true};
    struct virtio_buffer buffers[] = {header, size ? data : status, status};
    unsigned index = request - disk->requests;

    request->header.type = type;
    request->status = UINT8_MAX;
    disk->idle &= ~BIT(index);
    disk->backend.in_flight++;
    virtqueue_add(disk->virtio.queues, index * DESCRIPTORS, buffers, size ? 3 : 2);
}

/* Gives DISK_OK if the host has the request now, and otherwise the answer. */
static int start(struct disk *disk, struct request *request, const union disk_slot *slot)
{
    bool is_sound = read_slot(disk, request, slot);
    u8 operation = request->operation;

    if (operation != DISK_READ && operation != DISK_WRITE && operation != DISK_FLUSH)
        return DISK_UNSUPPORTED;
    if (operation == DISK_FLUSH) {
        if (request->count || disk->lost_writes)
            return DISK_FLUSH_ERROR;
        request->header.sector = 0;
        submit(disk, request, BLOCK_FLUSH, 0);
        return DISK_OK;
    }

    u32 size = is_sound ? checked_size(disk, request) : 0;
    bool may_write = !disk->backend.record->read_only && !disk->lost_writes;
    if (!size || (operation == DISK_WRITE && !(may_write && move_data(disk, request))))
        return DISK_ERROR;
    submit(disk, request, operation == DISK_READ ? BLOCK_READ : BLOCK_WRITE, size);
    return DISK_OK;
}

static void report_failure(struct disk *disk, const struct request *request)
{
    const char *what = request->operation == DISK_READ    ? "read"
                       : request->operation == DISK_WRITE ? "write"
                                                          : "flush";

    if (!disk->has_reported)
        report("the host could not %s %s's disk %s%s", what, disk->backend.client->record->name,
               disk->backend.record->name,
               request->operation == DISK_READ ? "" : "; is the host's disk full?");
    disk->has_reported = true;
}

static void finish(struct disk *disk, struct request *request)
{
    bool is_flush = request->operation == DISK_FLUSH;

    disk->idle |= BIT(request - disk->requests);
    disk->backend.in_flight--;
    if (request->status) {
        report_failure(disk, request);
        disk->lost_writes |= is_flush;
    }
    if (!backend_is_connected(&disk->backend))
        return;
    if (request->status || (disk->lost_writes && request->operation != DISK_READ))
        answer(disk, request, is_flush ? DISK_FLUSH_ERROR : DISK_ERROR);
    else if (request->operation == DISK_READ && !move_data(disk, request))
        answer(disk, request, DISK_ERROR);
    else
        answer(disk, request, DISK_OK);
}

static void serve(struct backend *backend, bool signalled)
{
    struct disk *disk = disk_of(backend);
    struct ring *ring = &disk->ring;
    struct virtio_done done;
    unsigned work = 0;

    while (work < SEGMENTS_PER_TURN && virtqueue_take(disk->virtio.queues, &done)) {
        struct request *request = &disk->requests[done.head / DESCRIPTORS];

        finish(disk, request);
        work += request->count;
    }
    if (backend_is_connected(backend)) {
        ring->due |= signalled;
        ring_fetch(ring);

        /* The ring has as many slots as we have requests, so one is always idle. */
        while (work < SEGMENTS_PER_TURN && ring_waiting(ring)) {
            struct request *request = &disk->requests[__builtin_ctz(disk->idle)];
            union disk_slot room;
            int status = start(disk, request, take_slot(ring, &room));

            if (status != DISK_OK)
                answer(disk, request, status);
            work += MIN(request->count, MOST_SEGMENTS);
        }
        virtqueue_kick(disk->virtio.queues);
        ring_publish(ring);
    }
    if (work >= SEGMENTS_PER_TURN || (backend_is_connected(backend) && ring->due))
        job_wake(&backend->job);
}

static bool connect(struct backend *backend)
{
    const char *protocol = store_get(&backend->client->store, backend->front, "protocol");
    struct ring *ring = &disk_of(backend)->ring;
    unsigned link;
    u32 grant;

    if (!backend_get(backend, "ring-ref", &grant) ||
        !backend_get_link(backend, "event-channel", &link))
        return false;
    ring->slot_size =
        sizeof(union disk_slot) - (strcmp(protocol, NARROW_PROTOCOL) ? 0 : DISK_PADDING);
    ring_connect(ring, backend->record->domain, grant, link);
    return true;
}

/* With persistent grants, which are not offered, Linux would copy every byte a second time. */
static void describe(struct backend *backend)
{
    const struct record *record = backend->record;
    struct disk *disk = disk_of(backend);

    disk->has_reported = false;
    PUT_FRONT(backend, "virtual-device", "%u", record->number);
    PUT_FRONT(backend, "device-type", "disk");
    PUT_BACK(backend, "dev", "%s", record->name);
    PUT_BACK(backend, "sectors", "%lu", disk->sectors);
    PUT_BACK(backend, "sector-size", "%u", SECTOR_SIZE);
    PUT_BACK(backend, "info", "%u", record->read_only ? DISK_INFO_READ_ONLY : 0);
    PUT_BACK(backend, "mode", "%s", record->read_only ? "r" : "w");
    PUT_BACK(backend, "feature-flush-cache", "1");
    PUT_BACK(backend, "feature-max-indirect-segments", "%u", MOST_SEGMENTS);
}

void disk_create(struct client *client, const struct record *record)
{
    static const struct backend_ops ops = {"vbd", describe, connect, NULL, serve};
    struct disk *disk = NEW(struct disk);

    backend_init(&disk->backend, &ops, client, record);
    ring_init(&disk->ring, DISK_SLOTS, sizeof(union disk_slot));
    disk->virtio = (struct virtio){.device = record->device,
                                   .features = VIRTIO_DISK_FLUSH,
                                   .queue_count = 1,
                                   .job = &disk->backend.job};
    virtio_open(&disk->virtio);
    disk->sectors = (u64)virtio_read_config(&disk->virtio, VIRTIO_DISK_SECTORS + sizeof(u32))
                        << 32 |
                    virtio_read_config(&disk->virtio, VIRTIO_DISK_SECTORS);
    disk->idle = BIT(DISK_SLOTS) - 1;
    for (unsigned i = 0; i < DISK_SLOTS; i++)
        disk->requests[i].buffer = open_alloc(BUFFER_SIZE, BUFFER_SIZE);
}

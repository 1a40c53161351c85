/* What Xen's front ends and back ends say to each other. No number or offset can ever change. */
#pragma once

#include "kernel/abi/io.h"

/* A device's two ends each keep their state in a key of the store. */
enum bus_state {
    BUS_STARTING = 1,
    BUS_WAITING = 2,
    BUS_READY = 3,
    BUS_CONNECTED = 4,
    BUS_CLOSING = 5,
    BUS_CLOSED = 6,
};

/* The store */

#define STORE_RING_SIZE    1024
#define STORE_MOST_PAYLOAD 4096

struct store_page {
    u8 requests[STORE_RING_SIZE], replies[STORE_RING_SIZE];
    u32 requests_consumed, requests_produced, replies_consumed, replies_produced;
};

struct store_header {
    u32 type, id, transaction, size;
};
enum store_type {
    STORE_DIRECTORY = 1,
    STORE_READ = 2,
    STORE_WATCH = 4,
    STORE_UNWATCH = 5,
    STORE_TRANSACTION_START = 6,
    STORE_TRANSACTION_END = 7,
    STORE_GET_DOMAIN_PATH = 10,
    STORE_WRITE = 11,
    STORE_MKDIR = 12,
    STORE_REMOVE = 13,
    STORE_EVENT = 15,
    STORE_ERROR = 16,
};

/*
 * A ring of slots, for disks and networks. A response takes the slot of some request that has been
 * read. Each side says, as an `event`, at which of the other's counts it wants to be told.
 */
struct ring_page {
    u32 requests_produced, request_event, responses_produced, response_event;
    u8 unused[48];
    u8 slots[PAGE_SIZE - 64];
};

/* Disks */

#define DISK_SLOTS      32
#define SECTOR_SIZE     512
#define DIRECT_SEGMENTS 11

enum { DISK_READ = 0, DISK_WRITE = 1, DISK_FLUSH = 3, DISK_INDIRECT = 6 };
enum { DISK_OK = 0, DISK_ERROR = -1, DISK_UNSUPPORTED = -2 };
enum { DISK_INFO_READ_ONLY = 4 };

struct disk_segment {
    u32 grant;
    u8 first, last; /* sectors of that page */
};

struct PACKED disk_response {
    u64 id;
    u8 operation, unused;
    int16_t status;
};

union disk_slot {
    struct {
        u8 operation, count;
        u64 id, sector;
        struct disk_segment segments[DIRECT_SEGMENTS];
    } direct;
    struct {
        u8 marker, operation;
        u16 count;
        u64 id, sector;
        u16 unused;
        u32 list; /* the grant of a page of segments */
    } indirect;
    struct disk_response response;
};
ABI_SIZE(union disk_slot, 112);

/* A 32-bit front end, such as GRUB's for PVH, has no padding before a request's `id`. */
#define NARROW_PROTOCOL "x86_32-abi"
#define DISK_PADDING    4

/* Networks */

#define NET_SLOTS        256
#define NET_PACKET_SLOTS 18 /* at most */

enum { TX_BLANK_CHECKSUM = 1, TX_VALIDATED = 2, TX_MORE = 4, TX_EXTRA = 8 };
enum { RX_VALIDATED = 1, RX_BLANK_CHECKSUM = 2, RX_MORE = 4, RX_EXTRA = 8 };
enum { NET_OK = 0, NET_ERROR = -1, NET_NO_ANSWER = 1 };

/* In the slot after a packet's first, if that has the EXTRA flag. */
struct net_extra {
    u8 type, flags;
    u16 segment_size;
    u8 protocol, unused[3];
};
enum { EXTRA_SEGMENTS = 1, SEGMENTS_TCP4 = 1 };

union tx_slot {
    struct {
        u32 grant;
        u16 offset, flags, id;
        u16 size; /* in a packet's first slot, that of the whole packet */
    } request;
    struct net_extra extra;
    struct {
        u16 id;
        int16_t status;
    } response;
};
ABI_SIZE(union tx_slot, 12);

union rx_slot {
    struct {
        u16 id;
        u32 grant;
    } request;
    struct net_extra extra;
    struct {
        u16 id, offset, flags;
        int16_t size;
    } response;
};
ABI_SIZE(union rx_slot, 8);

/* Shared folders: 9P messages, each of which begins with its size, in two streams of bytes. */

#define SHARE_RINGS      2
#define SHARE_MOST_ORDER 6
#define SHARE_HEADER     7

struct share_page {
    u32 replies_consumed, replies_produced;
    u8 unused0[56];
    u32 requests_consumed, requests_produced;
    u8 unused1[56];
    u32 order;
    u32 grants[1 << SHARE_MOST_ORDER]; /* 2^order of them: half for replies, then for requests */
};

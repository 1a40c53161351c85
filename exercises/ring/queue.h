/* The front end of a disk's ring. guest/lib/queue.c is yours to write; see README.md. */
#pragma once

#include "guest/io/protocol.h"

/* One vCPU uses it. The three counts start level with the page's, which need not be at 0. */
struct queue {
    struct ring_page *page; /* shared with the back end; its slots are `union disk_slot` */
    void (*notify)(void);   /* sends the back end an event */
    void (*sleep)(void);    /* until the back end has sent one since the last sleep, or less long */

    u32 produced; /* requests written */
    u32 pushed;   /* those that the back end has been shown */
    u32 consumed; /* responses read */
};

struct answer {
    u64 id;
    int status;
};

/* Writes a request, but does not show it yet. False if the ring is full. */
bool queue_add(struct queue *queue, const union disk_slot *request);

/* Shows the back end all that have been added, and notifies it if it has asked for that. */
void queue_push(struct queue *queue);

/* Reads the next response. False if there is none yet. */
bool queue_take(struct queue *queue, struct answer *answer);

/* The same, but sleeps until there is one. */
void queue_wait(struct queue *queue, struct answer *answer);

/*
 * Reads or writes whole pages, which follow one another on the disk from `sector` on. The ring is
 * empty before and after. Gives DISK_OK, or the status of a request that failed.
 */
int queue_transfer(struct queue *queue, u8 operation, u64 sector, const u32 *grants, u32 pages);

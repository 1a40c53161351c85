/* A back end on another CPU. It may take steps before any access of the front end's. */
#pragma once

#include "exercises/ring/queue.h"

#define SECTORS_PER_PAGE (PAGE_SIZE / SECTOR_SIZE)

extern struct back_end {
    bool eager;    /* it works at any time, and not only while the front end sleeps */
    bool polls;    /* it needs no event */
    bool buffered; /* it sees the front end's counts late, unless a full fence follows them */
    bool restless; /* a sleep may end without an event */
    int (*serve)(const union disk_slot *request); /* gives the status */

    u32 taken, answered;
    unsigned notified, sleeps, most_in_flight;
} back;

/* Gives a new queue, with all counts at `first`. The settings stay. */
struct queue *back_end_start(u32 first);

/* Works until nothing is left to do. */
void back_end_finish(void);

/*
 * Threads that each map a record, copy another into it, search it and unmap it, over and over.
 * That is the pattern of ebizzy, and so is the size of a record. Every unmapping flushes a range.
 *
 * Each thread does one record at least. Prints "churn RECORDS NANOSECONDS", and has --tlb-model
 * note its counts before and after.
 *
 * Usage: churn THREADS MILLISECONDS
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "kernel/abi/tlb_model.h"

#define MOST_THREADS 256
#define ORIGINALS    2
#define KEYS         (512L * 1024 / (long)sizeof(long))

static long originals[ORIGINALS][KEYS];
static pthread_barrier_t gate;
static long long deadline;
static atomic_long records;

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void one_record(long number)
{
    const size_t size = sizeof(originals[0]);
    long *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long key = number * 7919 % KEYS;

    if (copy == MAP_FAILED)
        abort();
    memcpy(copy, originals[number % ORIGINALS], size);
    if (bsearch(&key, copy, KEYS, sizeof(key), compare) != &copy[key] || munmap(copy, size))
        abort();
}

static void *work(void *unused)
{
    pthread_barrier_wait(&gate); /* All exist. */
    pthread_barrier_wait(&gate); /* The deadline is set. */
    do
        one_record(records++);
    while (now() < deadline);
    pthread_barrier_wait(&gate);
    return unused;
}

int main(int count, char **arguments)
{
    long threads = count == 3 ? strtol(arguments[1], NULL, 10) : 0;

    if (threads < 1 || threads > MOST_THREADS) {
        fputs("usage: churn THREADS MILLISECONDS\n", stderr);
        return 2;
    }
    for (long i = 0; i < ORIGINALS * KEYS; i++)
        originals[i / KEYS][i % KEYS] = i % KEYS;
    pthread_barrier_init(&gate, NULL, threads + 1);
    for (long i = 0; i < threads; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, NULL))
            return 1;
    }
    pthread_barrier_wait(&gate);

    long long start = now();
    deadline = start + strtol(arguments[2], NULL, 10) * 1000000LL;
    __asm__ volatile(TLB_MODEL_MARK);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    __asm__ volatile(TLB_MODEL_MARK);
    printf("churn %ld %lld\n", (long)records, now() - start);
    return 0;
}

/*
 * What comes in on the serial line: guests' input, and the monitor's commands among it.
 *
 * Both wait in one queue and keep their order, so a guest that does not read holds up
 * what follows. A command that starts with two Ctrl-] jumps the queue. It still has to
 * be read from the UART, so the sender must never fill the queue: we report how much
 * we have taken, and scripts/launcher/feed.py stays less than QUEUE_SIZE ahead of that.
 */
#include "kernel/control/input.h"
#include "kernel/clock.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/domain/vcpu.h"
#include "kernel/print.h"
#include "kernel/uart.h"

#define QUEUE_SIZE  4096
#define REPORT_STEP 1024               /* bytes taken between two reports */
#define RETRY       (10 * MILLISECOND) /* while a guest's ring is full */

static struct domain *chosen;
static char *queue;    /* not a static array, which every guest would map */
static u32 head, tail; /* they wrap */
static u64 received;

void input_init(void)
{
    queue = arena_alloc(&system_arena, QUEUE_SIZE, 1);
}

void input_choose(struct domain *domain)
{
    chosen = domain;
}

static struct domain *listener(void)
{
    if (chosen && domain_is_alive(chosen) && !chosen->doomed)
        return chosen;
    for_each_domain (domain)
        if (domain_is_alive(domain) && !domain->doomed && domain->io != IO_SERVER &&
            !domain->config->background)
            return domain;
    return NULL;
}

/* A full ring holds up commands too, so only real input may fill it, whatever the guest claims. */
static bool has_room(struct domain *domain)
{
    u32 consumed = __atomic_load_n(&domain->console->in_consumed, __ATOMIC_ACQUIRE);

    domain->console_unread = MIN(domain->console_unread, domain->console_fed - consumed);
    return domain->console_unread < sizeof(domain->console->in);
}

/* False if the byte must wait. It is dropped if only a command behind it could make room. */
static bool feed(struct domain *domain, char byte, bool may_unpause)
{
    static bool dropping;

    if (!domain || READ_ONCE(domain->ending))
        return false; /* it is for whoever listens next */
    if (has_room(domain)) {
        domain->console->in[domain->console_fed++ % sizeof(domain->console->in)] = byte;
        domain->console_unread++;
        dropping = false;
        return true;
    }
    if (!domain->paused || may_unpause)
        return false;
    if (!dropping)
        print("warning: %s is paused and has no room for input; dropping it", domain->name);
    dropping = true;
    return true;
}

static void announce(struct domain *domain)
{
    __atomic_store_n(&domain->console->in_produced, domain->console_fed, __ATOMIC_RELEASE);
    vcpu_request(&domain->vcpus[0], REQUEST_CONSOLE);
}

/* Stops after a command, which may have changed the listener, and says whether it met one. */
static bool pass_on(bool may_unpause)
{
    struct domain *domain = listener();
    u32 fed = domain ? domain->console_fed : 0;

    while (head != tail && !monitor_wants(queue[head % QUEUE_SIZE]) &&
           feed(domain, queue[head % QUEUE_SIZE], may_unpause))
        head++;
    if (domain && domain->console_fed != fed)
        announce(domain);
    if (head == tail || !monitor_wants(queue[head % QUEUE_SIZE]))
        return false;
    while (head != tail && !monitor_take(queue[head++ % QUEUE_SIZE]))
        hw_preempt_point();
    return true;
}

/* The first of its two keys went into the queue. What came before keeps its place if it can. */
static void begin_urgent_command(bool may_unpause)
{
    if (head != tail)
        tail--;
    while (pass_on(may_unpause))
        hw_preempt_point();
}

/* Stops after an urgent command, or a queue's worth. Says whether it could read on. */
static bool receive(bool may_unpause)
{
    /* Every guest maps these, so they must not hold the last byte itself. */
    static bool after_key, urgent;

    for (unsigned count = 0; count < QUEUE_SIZE; count++) {
        if (tail - head == QUEUE_SIZE || !uart_has_input())
            return false;

        char byte = uart_read();
        if (!urgent && byte == MONITOR_KEY && after_key) {
            begin_urgent_command(may_unpause);
            urgent = true;
        }
        after_key = byte == MONITOR_KEY;
        received++;
        if (!urgent) {
            queue[tail++ % QUEUE_SIZE] = byte;
        } else if (monitor_take(byte)) {
            urgent = false;
            break;
        }
    }
    return true;
}

static void report(void)
{
    static u64 reported;
    u64 taken = received - (tail - head);

    if (taken - reported >= REPORT_STEP) {
        reported = taken;
        print("took %lu bytes of input", taken);
    }
}

i64 input_serve(bool may_unpause)
{
    bool was_cut_short = receive(may_unpause);
    u32 old_head = head;

    pass_on(may_unpause);
    report();
    if (was_cut_short || (head != old_head && (head != tail || uart_has_input())))
        return AT_ONCE;
    return head == tail ? NEVER : clock_now() + RETRY;
}

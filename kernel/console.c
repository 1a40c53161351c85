/*
 * Guests' consoles: a ring in the guest's memory for each direction.
 * The guest can change the rings' counters at any time, so each is read once and masked.
 */
#include "kernel/kernel.h"

#define PIECE_SIZE 128  /* printed at one go */
#define DROP_SIZE  4096 /* dropped at one go */

struct domain *console_chosen;
static bool dropping;

/* A carriage return is held back until the next byte shows whether it ends a line. */
static void print_piece(struct domain *domain, const char *bytes, size_t size)
{
    char piece[PIECE_SIZE + 1];
    size_t length = 0;

    for (size_t i = 0; i < size; i++) {
        if (domain->console_held_return && bytes[i] != '\n')
            piece[length++] = '\r';
        domain->console_held_return = bytes[i] == '\r';
        if (bytes[i] != '\r')
            piece[length++] = bytes[i];
    }
    print_guest(domain->name, piece, length);
}

void console_print_ring(struct domain *domain)
{
    struct console_ring *ring = domain->console;
    u32 next = READ_ONCE(ring->out_consumed);
    u32 left = __atomic_load_n(&ring->out_produced, __ATOMIC_ACQUIRE) - next;

    for (left = MIN(left, sizeof(ring->out)); left;) {
        char piece[PIECE_SIZE];
        size_t size = 0;

        do {
            piece[size++] = READ_ONCE(ring->out[next++ % sizeof(ring->out)]);
        } while (--left && size < PIECE_SIZE && piece[size - 1] != '\n');
        __atomic_store_n(&ring->out_consumed, next, __ATOMIC_RELEASE);
        print_piece(domain, piece, size);
        hw_preempt_point();
    }
}

void console_drain(struct vcpu *self)
{
    mutex_lock(&self->domain->console_lock, &self->thread);
    console_print_ring(self->domain);
    mutex_unlock(&self->domain->console_lock, &self->thread);
}

void console_put(struct vcpu *self, char byte)
{
    mutex_lock(&self->domain->console_lock, &self->thread);
    print_piece(self->domain, &byte, 1);
    mutex_unlock(&self->domain->console_lock, &self->thread);
}

long console_io(struct vcpu *self, u32 command, u32 size, u64 buffer)
{
    long result = 0;

    if (command != CONSOLE_WRITE)
        return -E_NOSYS;
    mutex_lock(&self->domain->console_lock, &self->thread);
    for (u64 done = 0; done < size && !result && vcpu_breathe(self); done += PIECE_SIZE) {
        char piece[PIECE_SIZE];
        size_t length = MIN(size - done, PIECE_SIZE);

        if (self->domain->kind->copy_in(piece, buffer + done, length))
            print_piece(self->domain, piece, length);
        else
            result = -E_FAULT;
    }
    mutex_unlock(&self->domain->console_lock, &self->thread);
    return result;
}

static struct domain *listener(void)
{
    if (console_chosen && console_chosen->exists && !console_chosen->doomed)
        return console_chosen;
    for_each_domain (domain)
        if (domain->exists && !domain->doomed)
            return domain;
    return NULL;
}

/* A full ring holds up the monitor too, so only real input may fill it. */
static u32 room_for(struct domain *domain)
{
    u32 consumed = __atomic_load_n(&domain->console->in_consumed, __ATOMIC_ACQUIRE);

    domain->console_unread = MIN(domain->console_unread, domain->console_fed - consumed);
    return sizeof(domain->console->in) - domain->console_unread;
}

/* Reads up to `most` bytes, or up to one of the monitor's. Says whether it met such a byte. */
static bool feed(struct domain *domain, u32 most, bool drop)
{
    struct console_ring *ring = domain->console;
    u32 first = domain->console_fed, next = first;
    bool taken = false;

    while (!taken && next - first < most && uart_has_input()) {
        char byte = uart_read();

        taken = monitor_take(byte);
        if (!taken && !drop)
            ring->in[next % sizeof(ring->in)] = byte;
        next += !taken;
    }
    if (next != first && !drop) {
        domain->console_fed = next;
        domain->console_unread += next - first;
        __atomic_store_n(&ring->in_produced, next, __ATOMIC_RELEASE);
        vcpu_owe(&domain->vcpus[0], DEBT_CONSOLE);
    }
    if (next != first && drop && !dropping)
        print("warning: %s is paused and has no room for input; dropping it", domain->name);
    dropping = drop && (dropping || next != first);
    return taken;
}

/* Input waits for room, unless only a command that is behind it could make any. */
bool console_feed(bool may_unpause)
{
    /* A command may change the listener. */
    for (struct domain *domain; (domain = listener()); hw_preempt_point()) {
        u32 room = room_for(domain);
        bool drop = !room && domain->paused && !may_unpause;

        if (!feed(domain, drop ? DROP_SIZE : room, drop))
            break;
    }
    return !uart_has_input();
}

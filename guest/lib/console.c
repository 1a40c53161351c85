#include "guest/lib/guest.h"

#define DELETE 0x7f

static struct console_ring *ring;
static struct lock output_lock;

void console_init(void)
{
    if (on_xen())
        return;
    ring = page_at(start_info->console_mfn);
    event_mask(start_info->console_port); /* readers poll it */
}

static void ring_put(char c)
{
    u32 next = ring->out_produced;

    while (next - __atomic_load_n(&ring->out_consumed, __ATOMIC_ACQUIRE) >= sizeof(ring->out)) {
        event_send(start_info->console_port);
        yield();
    }
    ring->out[next % sizeof(ring->out)] = c;
    __atomic_store_n(&ring->out_produced, next + 1, __ATOMIC_RELEASE);
}

void console_write(const char *text, size_t length)
{
    lock_take(&output_lock);
    if (ring) {
        for (size_t i = 0; i < length; i++)
            ring_put(text[i]);
        event_send(start_info->console_port);
    } else {
        hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, length, text);
    }
    lock_release(&output_lock);
}

void print(const char *text, ...)
{
    char buffer[PRINT_MAX];

    size_t length = FORMAT_ARGUMENTS(buffer, sizeof(buffer), text);
    console_write(buffer, length);
}

char console_read(void)
{
    if (!ring)
        panic("this guest has no console ring to read");

    u32 next = ring->in_consumed;
    while (next == __atomic_load_n(&ring->in_produced, __ATOMIC_ACQUIRE))
        event_wait(start_info->console_port, NEVER);

    char c = ring->in[next % sizeof(ring->in)];
    __atomic_store_n(&ring->in_consumed, next + 1, __ATOMIC_RELEASE);
    event_send(start_info->console_port); /* more input may be waiting for room */
    return c;
}

/* Terminals end a line with CR, files with LF or with both. */
static char read_folding_line_ends(void)
{
    static bool after_return;
    char c = console_read();

    if (after_return && c == '\n')
        c = console_read();
    after_return = c == '\r';
    return after_return ? '\n' : c;
}

void console_read_line(char *line, size_t size)
{
    size_t length = 0;

    for (char c; (c = read_folding_line_ends()) != '\n';) {
        bool erase = c == '\b' || c == DELETE;
        if (erase && length > 0) {
            length--;
            print("\b \b");
        } else if (!erase && length + 1 < size) {
            line[length++] = c;
            console_write(&c, 1);
        }
    }
    line[length] = '\0';
    print("\n");
}

#include "kernel/kernel.h"

#define LINE_BREAK     "\\\r\n"
#define LONGEST_ESCAPE 4
#define PATIENCE       (20 * MILLISECOND) /* with a writer that has lost its CPU */

bool panicking;

static struct spinlock line_lock = {.rank = RANK_SERIAL_LINE};
static const char *open_line;         /* the guest whose line is unfinished, or the prompt */
static const char *heading_left = ""; /* of that line; the next writer sends it */
static i64 reserved_until;            /* for that guest, while it is in print_guest() */
static const char prompt[] = "(thimble) > ";

static void put(const char *text)
{
    uart_write(text, strlen(text));
}

static void put_escaped(char c)
{
    char escape[LONGEST_ESCAPE + 1];

    if (c == '\\' || c == '\r' || c == '\033') {
        put(c == '\\' ? "\\\\" : c == '\r' ? "\\r" : "\\e");
    } else if (((u8)c < ' ' && c != '\t') || c == 0x7f) {
        format(escape, sizeof(escape), "\\x%02x", c);
        put(escape);
    } else {
        uart_write(&c, 1);
    }
}

static void break_open_line(void)
{
    put(heading_left);
    heading_left = "";
    if (open_line)
        put(LINE_BREAK);
    open_line = NULL;
}

static void put_line(const char *text)
{
    break_open_line();
    put("(thimble) ");
    for (; *text; text++)
        if (*text == '\\')
            put("\\"); /* These lines are read as they stand. */
        else
            put_escaped(*text);
    put("\r\n");
}

void print(const char *text, ...)
{
    char line[PRINT_LINE_SIZE];

    FORMAT_ARGUMENTS(line, sizeof(line), text);

    /* At first there is one CPU. In a panic the others are halted, perhaps with the lock. */
    bool shared = cpus[0].online && !READ_ONCE(panicking);
    if (shared)
        spin_lock(&line_lock);
    put_line(line);
    if (shared)
        spin_unlock(&line_lock);
}

static void start_heading(const char *name)
{
    static char heading[NAME_SIZE + sizeof(LINE_BREAK "| ")];

    format(heading, sizeof(heading), "%s%s| ", open_line ? LINE_BREAK : "", name);
    heading_left = heading;
    open_line = name;
}

static void wait_for_line(const char *name)
{
    bool taken = open_line != name;

    if (!taken)
        reserved_until = clock_now() + PATIENCE;
    spin_unlock(&line_lock);
    hw_preempt_point();
    if (taken)
        thread_yield();
    spin_lock(&line_lock);
}

/*
 * A real line is slow. The guest waits for it without the lock, and can be preempted.
 * It keeps the line reserved meanwhile, or two could interrupt each other's headings
 * for ever. Its output cannot be left for others to send: they must not map it.
 */
void print_guest(const char *name, const char *bytes, size_t size)
{
    spin_lock(&line_lock);
    for (const char *end = bytes + size; bytes < end;) {
        if (!uart_has_room(LONGEST_ESCAPE) ||
            (open_line && open_line != name && clock_now() < reserved_until)) {
            wait_for_line(name);
        } else if (*heading_left) {
            uart_write(heading_left++, 1);
        } else if (open_line != name) {
            start_heading(name);
        } else if (*bytes++ == '\n') {
            put("\r\n");
            open_line = NULL;
        } else {
            put_escaped(bytes[-1]);
        }
    }
    if (size)
        reserved_until = 0;
    spin_unlock(&line_lock);
}

void print_prompt(const char *line, const char *change)
{
    spin_lock(&line_lock);
    if (open_line == prompt && change) {
        put(change);
    } else {
        break_open_line();
        put(prompt);
        put(line);
        open_line = prompt;
    }
    spin_unlock(&line_lock);
}

void print_prompt_end(void)
{
    spin_lock(&line_lock);
    if (open_line == prompt) {
        put("\r\n");
        open_line = NULL;
    }
    spin_unlock(&line_lock);
}

void machine_stop(enum exit_status status)
{
    print("exit %u", status);
    uart_drain();

    /* The status is out. From here on a fault, which would be the firmware's, just halts. */
    if (!__atomic_exchange_n(&panicking, true, __ATOMIC_SEQ_CST))
        firmware_power_off();
    halt_forever();
}

void panic_at(const struct registers *registers, const char *cause)
{
    if (__atomic_exchange_n(&panicking, true, __ATOMIC_SEQ_CST))
        halt_forever();
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        if (cpus[cpu].online && &cpus[cpu] != this_cpu())
            apic_send(&cpus[cpu], IPI_NMI);

    if (!open_line)
        put("\r\n");
    print("panic: %s", cause);
    trap_print_registers(registers);
    backtrace_print(registers);
    trace_print();
    machine_stop(EXIT_PANIC);
}

void panic(const char *text, ...)
{
    struct registers registers;
    char cause[256];

    backtrace_capture(&registers);
    FORMAT_ARGUMENTS(cause, sizeof(cause), text);
    panic_at(&registers, cause);
}

/* What interface=kvm adds: the clock, the kick and the serial port. */
#include "guest/test-pvh/test.h"

#define CLOCK_ERROR MILLISECOND

enum { SERIAL_DATA, SERIAL_INTERRUPTS, SERIAL_LINE = 3, SERIAL_STATUS = 5 };
enum { STATUS_RECEIVED = 0x01, STATUS_EMPTY = 0x60, LINE_8_BITS = 0x03, LINE_DIVISOR = 0x80 };

static void test_features(void)
{
    const u32 wanted = BIT(KVM_CLOCK) | BIT(KVM_UNHALT);

    CHECK_EQ(cpuid(CPUID_XEN + 1, 0).eax & wanted, wanted);
    CHECK_EQ(cpuid(CPUID_XEN + 1, 0).edx & 1, 0); /* a promise never to be preempted */
}

static void test_clocks(void)
{
    static struct vcpu_time time ALIGNED(32);
    static struct {
        u32 version, seconds, nanoseconds;
    } origin;

    write_msr(MSR_KVM_TIME, machine_address(&time) + 1);
    write_msr(MSR_KVM_WALL_CLOCK, machine_address(&origin));
    sleep_for(SHORT_WAIT);

    i64 before = wall_clock(), since_start = clock_read(&time), after = wall_clock();
    i64 wall = origin.seconds * SECOND + origin.nanoseconds + since_start;
    CHECK_EQ(origin.version % 2, 0);
    CHECK_LE(before - CLOCK_ERROR, wall);
    CHECK_LE(wall, after + CLOCK_ERROR);
}

/* A lost kick hangs here. */
static void test_a_kick_before_the_halt(void)
{
    struct counters before = read_counters();

    CHECK_OK(kvm_kick(0));
    __asm__ volatile("cli; hlt; sti" : : : "memory");
    CHECK_OK(kvm_kick(0));
    events_block();
    CHECK_EQ(read_counters().kicks, before.kicks + 2);
    CHECK_EQ(read_counters().polls, before.polls + 2);
}

static void halt_twice(void *halts)
{
    events_disable();
    for (unsigned i = 0; i < 2; i++) {
        __atomic_fetch_add((u64 *)halts, 1, __ATOMIC_SEQ_CST);
        __asm__ volatile("hlt" : : : "memory");
    }
    events_enable();
}

static void test_each_kick_ends_one_halt(void)
{
    u64 halts = 0;
    i64 port = event_bind_ipi(1, NULL);

    vcpu_start(1, halt_twice, &halts);
    for (u64 expected = 1; expected <= 2; expected++) {
        CHECK(EVENTUALLY(READ_ONCE(halts) >= expected && runstate_of(1).state == RUN_BLOCKED));

        /* Neither an interrupt nor a kick for a vCPU that does not exist will do. */
        MUST(event_send(port));
        kvm_kick(vcpu_count);
        kvm_kick(257);
        sleep_for(SHORT_WAIT);
        CHECK(READ_ONCE(halts) == expected && READ_ONCE(vcpus[1].job));
        CHECK_OK(kvm_kick(1));
    }
    vcpu_join(1);
}

static void serial_write(const char *text)
{
    for (; *text; text++) {
        CHECK(EVENTUALLY((in8(PORT_SERIAL + SERIAL_STATUS) & STATUS_EMPTY) == STATUS_EMPTY));
        out8(PORT_SERIAL + SERIAL_DATA, *text);
    }
}

/* The host looks for the line, and for nothing from the divisor. With typed=1 it types one too. */
static void test_serial_port(void)
{
    char line[32] = "";

    out8(PORT_SERIAL + SERIAL_LINE, LINE_DIVISOR);
    out8(PORT_SERIAL + SERIAL_DATA, '!');
    out8(PORT_SERIAL + SERIAL_LINE, LINE_8_BITS);
    CHECK_EQ(in8(PORT_SERIAL + SERIAL_LINE), LINE_8_BITS);

    for (unsigned i = 0; parameter_number("typed", 0) && i < sizeof(line) - 1; i++) {
        if (!CHECK(EVENTUALLY(in8(PORT_SERIAL + SERIAL_STATUS) & STATUS_RECEIVED)))
            break;

        char c = (char)in8(PORT_SERIAL + SERIAL_DATA);
        if (c == '\n')
            break;
        line[i] = c;
    }
    serial_write("8250 got '");
    serial_write(line);
    serial_write("'\n");
}

void test_kvm(void)
{
    test_features();
    test_clocks();
    test_a_kick_before_the_halt();
    test_each_kick_ends_one_halt();
    test_serial_port();
}

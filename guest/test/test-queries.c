/* What a kernel asks as it starts: the hypervisor's version, its own memory, its ports, a tick. */
#include "guest/lib/guest.h"

#define FILLER 0x55

/* Each answer fills its field, and not a byte more. */
static void test_texts(void)
{
    static const u16 sizes[] = {
        [VERSION_EXTRA] = 16,     [VERSION_COMPILER] = 144, [VERSION_CAPABILITIES] = 1024,
        [VERSION_CHANGESET] = 64, [VERSION_HANDLE] = 16,    [VERSION_COMMAND_LINE] = 1024,
    };
    static char text[1025];

    for (unsigned command = 0; command < COUNT_OF(sizes); command++) {
        if (!sizes[command])
            continue;
        memset(text, FILLER, sizeof(text));
        CHECK_OK(hypercall(HC_XEN_VERSION, command, text));
        CHECK(text[sizes[command] - 1] == 0 && text[sizes[command]] == FILLER);
        CHECK_EQ(hypercall(HC_XEN_VERSION, command, NULL), -E_FAULT);
        if (command == VERSION_CAPABILITIES)
            CHECK(!memcmp(text, "xen-3.0-x86_64", 14));
    }
}

static void test_version(void)
{
    u64 start = 1;

    CHECK_EQ(hypercall(HC_XEN_VERSION, VERSION_PAGE_SIZE), PAGE_SIZE);
    CHECK_EQ(hypercall(HC_XEN_VERSION, VERSION_PAGE_SIZE, &start), -E_INVAL);
    CHECK_OK(hypercall(HC_XEN_VERSION, VERSION_RESERVED_START, &start));
    CHECK_EQ(start, is_pvh() ? 0 : RESERVED_START);
    CHECK_EQ(hypercall(HC_XEN_VERSION, 100), -E_NOSYS);
}

static void test_memory_size(void)
{
    u16 self = DOMID_SELF, other = 1000;

    CHECK_EQ(hypercall(HC_MEMORY_OP, MEMORY_CURRENT, &self), start_info->page_count);
    CHECK_REFUSED(hypercall(HC_MEMORY_OP, MEMORY_CURRENT, &other));
    CHECK_EQ(hypercall(HC_MEMORY_OP, MEMORY_CURRENT, NULL), -E_FAULT);
    if (on_xen()) /* its first domain has no limit, and no P2M that Xen knows of */
        return;
    CHECK_EQ(hypercall(HC_MEMORY_OP, MEMORY_MAXIMUM, &self), start_info->page_count);
    CHECK_EQ(hypercall(HC_MEMORY_OP, MEMORY_LAST_PAGE, &self), start_info->page_count - 1);
}

static void test_memory_map(void)
{
    struct e820_range ranges[8] = {0};
    struct map_request request = {0, (u64)ranges};
    u64 end = 0, ram_end = 0;

    CHECK_OK(hypercall(HC_MEMORY_OP, MEMORY_MAP, &request));
    CHECK(!request.count && !ranges[0].size);
    request.count = COUNT_OF(ranges);
    CHECK_OK(hypercall(HC_MEMORY_OP, MEMORY_MAP, &request));
    for (unsigned i = 0; i < request.count; i++) {
        CHECK_EQ(ranges[i].address, end);
        end += ranges[i].size;
        ram_end = ranges[i].type == RANGE_RAM ? end : ram_end;
    }
    CHECK_EQ(ram_end, start_info->page_count * PAGE_SIZE);

    /* A small kernel may use no more than the first range. */
    CHECK(ranges[0].type == RANGE_RAM);
    CHECK_LE(usable_pages() - 4, ranges[0].size / PAGE_SIZE);
    request.ranges = 0;
    CHECK_EQ(hypercall(HC_MEMORY_OP, MEMORY_MAP, &request), -E_FAULT);
}

static void test_m2p_place(void)
{
    struct m2p_place place = {0};

    CHECK_OK(hypercall(HC_MEMORY_OP, MEMORY_M2P, &place));
    CHECK_EQ(place.start, M2P_START);
    CHECK_LE(mfn_of(&place), place.last_frame);
    CHECK_LT(place.last_frame * sizeof(u64), place.end - place.start);
    CHECK_LE(mfn_of(&place), hypercall(HC_MEMORY_OP, MEMORY_LAST_FRAME));
}

static struct status_request status_of(u32 port)
{
    struct status_request request = {DOMID_SELF, port, ~0U, ~0U, {~0U}};

    CHECK_OK(hypercall(HC_EVENT_CHANNEL_OP, EVENT_STATUS, &request));
    return request;
}

static void test_port_status(void)
{
    u32 ipi = event_bind_ipi(1, NULL), virq = event_bind_virq(VIRQ_DEBUG, 0, NULL);
    struct status_request beyond = {.domain = DOMID_SELF, .port = ~0U}, others = {.domain = 1000};

    CHECK(status_of(ipi).status == STATUS_IPI && status_of(ipi).vcpu == 1);
    CHECK(status_of(virq).status == STATUS_VIRQ && status_of(virq).detail[0] == VIRQ_DEBUG);
    MUST(event_close(ipi));
    CHECK_EQ(status_of(ipi).status, STATUS_CLOSED);
    if (!on_xen())
        CHECK_EQ(status_of(start_info->console_port).status, STATUS_INTERDOMAIN);
    CHECK_EQ(hypercall(HC_EVENT_CHANNEL_OP, EVENT_STATUS, &beyond), -E_INVAL);
    CHECK_REFUSED(hypercall(HC_EVENT_CHANNEL_OP, EVENT_STATUS, &others));
    CHECK_OK(hypercall(HC_EVENT_CHANNEL_OP, EVENT_UNMASK, &(u32){0}));
}

static u64 ticks;

static void count_tick(u32 port)
{
    (void)port;
    ticks++;
}

/* Ticks may be late or merge, but never come sooner than their period. */
static void expect_ticks(i64 period)
{
    const u64 wanted = 5;
    i64 start = now();

    WRITE_ONCE(ticks, 0);
    while (READ_ONCE(ticks) < wanted && now() < start + 10 * SECOND)
        yield();
    CHECK_LE(wanted, READ_ONCE(ticks));
    CHECK_LE((wanted - 2) * period, now() - start);
}

static void test_periodic_timer(void)
{
    u64 period = 2 * MILLISECOND, brief = SHORTEST_PERIOD - 1, endless = ~0UL;

    CHECK_EQ(hypercall(HC_VCPU_OP, VCPU_SET_PERIODIC, 0, &brief), -E_INVAL);
    CHECK_EQ(hypercall(HC_VCPU_OP, VCPU_SET_PERIODIC, 0, &endless), -E_INVAL);
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_SET_PERIODIC, 0, &period));
    MUST(event_bind_virq(VIRQ_TIMER, 0, count_tick));
    expect_ticks(period);
    CHECK_OK(hypercall(HC_VCPU_OP, VCPU_STOP_PERIODIC, 0));
    WRITE_ONCE(ticks, 0);
    spin_for(3 * period);
    CHECK_EQ(READ_ONCE(ticks), 0);
}

/* vCPU 1 has not run the library's start, which would stop its tick. Its port is only watched. */
static void test_first_tick(void)
{
    static struct vcpu_context context;
    static const u8 spin[] = {0xeb, 0xfe};
    u32 port = event_bind_virq(VIRQ_TIMER, 1, NULL);

    event_mask(port);
    vcpu_context_init(&context, 1);
    context.registers.rip = (u64)spin;
    MUST(hypercall(HC_VCPU_OP, VCPU_INITIALISE, 1, &context));
    MUST(hypercall(HC_VCPU_OP, VCPU_UP, 1));
    for (unsigned i = 0; i < 3; i++) {
        for (i64 end = now() + 10 * SECOND; !event_pending(port) && now() < end;)
            event_poll(port, end);
        CHECK(event_clear(port));
    }
    MUST(hypercall(HC_VCPU_OP, VCPU_DOWN, 1));
}

int guest_main(void)
{
    /* A kernel's own copy of the clock starts at version 0, and must not seem up to date. */
    CHECK(this_vcpu()->info->time.version && shared_info->wall_version);
    test_texts();
    test_version();
    if (!on_kvm()) {
        test_memory_size();
        if (!on_xen())
            test_memory_map();
    }
    test_port_status();
    test_periodic_timer();
    if (!is_pvh()) {
        test_m2p_place();
        test_first_tick();
    }
    return 0;
}

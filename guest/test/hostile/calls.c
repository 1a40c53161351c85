/* Choosing hypercalls and making them; and those too small for a file. */
#include "guest/test/hostile/hostile.h"

static struct multicall ask_version(void)
{
    u64 command = below(VERSION_COMMAND_LINE + 3);

    return CALL(HC_XEN_VERSION, command,
                one_in(8) ? ONE_OF(0, hypervisor_address()) : (u64)keep(KIB));
}

static struct multicall ask_memory(void)
{
    struct e820_range ranges[4] = {0};
    struct map_request map = {one_in(4) ? odd_number() : below(4), OFFER(ranges)};
    struct m2p_place m2p = {0};
    u16 domain = one_in(4) ? below(8) : DOMID_SELF;

    switch (below(4)) {
    case 0:
        return CALL(HC_MEMORY_OP, MEMORY_MAP, OFFER(map));
    case 1:
        return CALL(HC_MEMORY_OP, ONE_OF(MEMORY_M2P, MEMORY_LAST_FRAME), OFFER(m2p));
    default:
        return CALL(HC_MEMORY_OP, ONE_OF(MEMORY_CURRENT, MEMORY_MAXIMUM, MEMORY_LAST_PAGE),
                    OFFER(domain));
    }
}

struct multicall ask_something(void)
{
    struct feature_request request = {one_in(4) ? odd_number() : 0, 0};
    struct counters counters = {0};
    u32 level = one_in(8) ? odd_number() : below(4);

    switch (below(9)) {
    case 0:
        return ask_version();
    case 6:
    case 7:
        return ask_memory();
    case 1:
        return CALL(HC_XEN_VERSION, VERSION_FEATURES, OFFER(request));
    case 2:
        return CALL(HC_VM_ASSIST, nearly(below(2)), below(8));
    case 3:
        return CALL(HC_PHYSDEV_OP, nearly(PHYSDEV_SET_IOPL), OFFER(level));
    case 4:
        return CALL(HC_COUNTERS, OFFER(counters), odd_number());
    case 5:
        return CALL(HC_CONSOLE_IO, nearly(CONSOLE_WRITE), odd_number(), hypervisor_address());
    default:
        return CALL(HC_FPU_TASKSWITCH, odd_number());
    }
}

/* Any number, so that a new hypercall is tried before this guest has learnt its arguments. */
struct multicall any_number(void)
{
    u64 number = one_in(8) ? odd_number() | 64 : ONE_OF(7, 11, 12, 16, 20, 34 + below(94));

    return CALL(number, below(16), hypervisor_address(), odd_number(), odd_number());
}

struct multicall invent(const struct weighted *inventors, unsigned count)
{
    u64 total = 0;
    unsigned i = 0;

    for (unsigned j = 0; j < count; j++)
        total += inventors[j].weight;
    for (u64 choice = below(total); choice >= inventors[i].weight; i++)
        choice -= inventors[i].weight;
    return inventors[i].invent();
}

void make_call(struct multicall call)
{
    const u64 *a = call.arguments;

    note(hypercall4(call.number, a[0], a[1], a[2], a[3]));
}

/* A few bytes only, since the serial line is slow. */
void abuse_console(void)
{
    u64 bytes = ONE_OF(random64(), 0x0a0d0d5c1b000a0d), first = odd_number();

    note(hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, sizeof(bytes), OFFER(bytes)));
    u64 *ends = (u64 *)&ring->out_consumed; /* both, which the page aligns */
    __atomic_store_n(ends, (u32)first | (first + below(4)) << 32, __ATOMIC_RELEASE);
    WRITE_ONCE(ring->in_consumed, odd_number());
    note(event_send(start_info->console_port));
    tally();
}

void expect_refusal(bool refused, const char *what)
{
    char line[80];

    if (!refused)
        hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, format(line, sizeof(line), "breach: %s\n", what),
                  line);
}

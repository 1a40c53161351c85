/* Traps, callbacks and breakpoints. A worker lives as long as it can take a page fault. */
#include "guest/test/hostile/pv/attack.h"

#define DR7_USUAL 0xffff00ffUL

u64 handler_for(unsigned vector)
{
    return vector != TRAP_PAGE_FAULT && one_in(8) ? nowhere() : trap_entry(vector);
}

struct multicall set_traps(void)
{
    struct trap_info list[5] = {0};

    for (unsigned i = below(COUNT_OF(list)); i--;) {
        u8 vector = ONE_OF(below(32), below(256), 0x80);
        list[i] = (struct trap_info){vector, random64(), some_selector(), handler_for(vector)};
    }
    return CALL(HC_SET_TRAP_TABLE, OFFER(list));
}

struct multicall set_callbacks(void)
{
    return CALL(HC_SET_CALLBACKS, handler_for(TRAP_EVENT), handler_for(TRAP_FAILSAFE),
                one_in(8) ? 0 : handler_for(TRAP_SYSCALL));
}

struct multicall register_callback(void)
{
    u16 type = below(TRAP_ENTRIES - TRAP_CALLBACKS);
    struct callback_request request = {type, random64(), handler_for(TRAP_CALLBACKS + type)};

    if (type >= CALLBACK_SYSCALL && one_in(8))
        request.address = 0;
    return CALL(HC_CALLBACK_OP, nearly(one_in(4) ? CALLBACK_UNREGISTER : CALLBACK_REGISTER),
                OFFER(request));
}

/* Whatever goes to user mode sets a good stack first. */
struct multicall switch_stack(void)
{
    return CALL(HC_STACK_SWITCH, some_selector(), ONE_OF(nowhere(), odd_number()));
}

/* Breakpoints lie on what the hypervisor reads and writes for the worker. */
u64 debug_value(unsigned number)
{
    if (number < 4)
        return ONE_OF((u64)me()->edge + PAGE_SIZE - 8, playground(), ROUND_DOWN(nowhere(), 8));
    if (one_in(8))
        return odd_number();
    return one_in(2) ? 0 : random64() & DR7_USUAL;
}

struct multicall debug_register(void)
{
    u32 number = one_in(2) ? 7 : below(9);

    return CALL(one_in(4) ? HC_GET_DEBUGREG : HC_SET_DEBUGREG, nearly(number), debug_value(number));
}

/* A PVH guest's hypercalls. */
#include "guest/test/hostile/pvh/attack.h"

/* Where the workers' own page tables may lead, often near the end of a page. */
static u64 far_pointer(void)
{
    return one_in(2) ? playground() : (playground() | (PAGE_SIZE - 1)) - below(64);
}

static struct multicall through_odd_tables(void)
{
    switch (below(6)) {
    case 0:
        return CALL(HC_XEN_VERSION, ONE_OF(VERSION_EXTRA, VERSION_FEATURES), far_pointer());
    case 1:
        return CALL(HC_COUNTERS, far_pointer(), odd_number());
    case 2:
        return CALL(HC_HVM_OP, HVM_GET, far_pointer());
    case 3:
        return CALL(HC_MEMORY_OP, MEMORY_PLACE, far_pointer());
    case 4:
        return CALL(HC_EVENT_CHANNEL_OP, EVENT_UNMASK, far_pointer());
    default:
        return CALL(HC_VCPU_OP, VCPU_GET_RUNSTATE, some_vcpu(), far_pointer());
    }
}

static struct multicall parameter(void)
{
    struct parameter_request request = {.domain = one_in(8) ? odd_number() : DOMID_SELF};

    request.index = ONE_OF(PARAMETER_CALLBACK, PARAMETER_CONSOLE_PAGE, below(40), odd_number());
    request.value = one_in(2) ? CALLBACK_BY_VECTOR + below(257) : odd_number();
    return CALL(HC_HVM_OP, nearly(below(2)), OFFER(request));
}

/* Once a second vCPU has started, all of these are refused. */
static struct multicall place(void)
{
    struct place_request request = {DOMID_SELF, 0, PLACE_SHARED_INFO, 0, 0};

    request.what = one_in(8) ? odd_number() : 0;
    request.index = one_in(8) ? odd_number() : 0;
    request.page = one_in(4) ? foreign_frame() : mfn_of(page_in_role(ROLE_DESCRIPTORS));
    return CALL(HC_MEMORY_OP, nearly(MEMORY_PLACE), OFFER(request));
}

static struct multicall pv_number(void)
{
    u64 number = ONE_OF(below(HC_MEMORY_OP), HC_IRET, HC_MMUEXT_OP, HC_FLUSH_RANGE);

    return CALL(number, OFFER(number), 1, 0, DOMID_SELF);
}

static struct multicall upcall(void)
{
    struct upcall_request request = {some_vcpu(), one_in(2) ? EVENT_VECTOR : random64()};

    return CALL(HC_HVM_OP, HVM_SET_UPCALL, OFFER(request));
}

static const struct weighted inventors[] = {
    {through_odd_tables, 24}, {vcpu_call, 20}, {event_call, 20},  {ask_something, 8},
    {parameter, 6},           {place, 4},      {schedule, 3},     {set_timer, 4},
    {pv_number, 3},           {any_number, 3}, {give_context, 1}, {upcall, 1},
};

static void make_multicall(void)
{
    struct multicall calls[4];
    u64 count = below(COUNT_OF(calls) + 1);

    for (unsigned i = 0; i < count; i++)
        calls[i] =
            one_in(16) ? CALL(HC_MULTICALL, calls, count) : invent(inventors, COUNT_OF(inventors));

    u64 list = offer_list(calls, sizeof(calls[0]), &count);
    note(hypercall(HC_MULTICALL, list, count));
}

void call_hypervisor(void)
{
    if (one_in(16))
        note(kvm_kick(some_vcpu()));
    else if (one_in(16))
        make_multicall();
    else
        make_call(invent(inventors, COUNT_OF(inventors)));
}

void set_callback_vector(u8 vector)
{
    struct parameter_request request = {DOMID_SELF, PARAMETER_CALLBACK,
                                        CALLBACK_BY_VECTOR | vector};

    hypercall(HC_HVM_OP, HVM_SET, &request);
}

/* For the keeper, while it is alone. The page comes home in the end. */
void shuffle_shared_info(void)
{
    struct place_request home = {DOMID_SELF, 0, PLACE_SHARED_INFO, 0, mfn_of(shared_info)};

    for (unsigned i = 0; i < 8; i++) {
        make_call(place());
        if (one_in(8))
            move_info(&vcpus[below(vcpu_count)]);
    }
    MUST(hypercall(HC_MEMORY_OP, MEMORY_PLACE, &home));
}

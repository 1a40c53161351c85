/* A worker makes one operation after another. Any trap abandons the operation. */
#include "guest/hostile/hostile.h"

#define TALLY_PERIOD  64  /* operations */
#define REPAIR_PERIOD 256 /* on average */

static struct worker workers[MOST_VCPUS];

void note(u64 result)
{
    WRITE_ONCE(me()->digest, mix(me()->digest ^ result));
}

u64 digest(void)
{
    u64 sum = 0;

    for (unsigned id = 0; id < vcpu_count; id++)
        sum += READ_ONCE(workers[id].digest);
    return sum;
}

/* For code that an operation starts, and for its traps: below all that the worker is using. */
u64 spare_stack(void)
{
    return vcpu_user_stack_top() + 12 * KIB;
}

static void abandon(struct frame *frame)
{
    note(frame->vector << 32 | frame->error);
    __builtin_longjmp(me()->recovery, 1);
}

static void dismiss_events(struct frame *frame)
{
    struct vcpu_info *info = this_vcpu()->info;

    (void)frame;
    WRITE_ONCE(info->upcall_pending, 0);
    WRITE_ONCE(info->pending_words, 0);
    WRITE_ONCE(shared_info->pending[0], 0);
}

static NOINLINE void operate(void)
{
    u64 choice = below(100);

    if (READ_ONCE(operations_done) > operations_wanted)
        try_to_die();
    else if (one_in(5000))
        abuse_console();
    else if (one_in(2000))
        move_own_info();
    else if (choice < 66)
        make_hypercall();
    else if (choice < 74)
        make_multicall();
    else if (choice < 84)
        run_instruction();
    else if (choice < 91)
        write_table();
    else if (choice < 96)
        make_return();
    else
        trespass();
}

static NOINLINE void prepare(void)
{
    if (__atomic_add_fetch(&operations_done, 1, __ATOMIC_RELAXED) % TALLY_PERIOD == 0)
        tally();
    if (one_in(REPAIR_PERIOD))
        traps_init();
    me()->kept = 0;
    me()->edge_used = false;
    WRITE_ONCE(this_vcpu()->info->upcall_mask, one_in(2));
}

static _Noreturn void work(void)
{
    /* So that a handler that traps for ever ends the life, and does not overrun the keeper. */
    hypercall(HC_UPDATE_VA_MAPPING, vcpu_user_stack_top() - PAGE_SIZE, 0, VA_INVLPG);
    __builtin_setjmp(me()->recovery);
    for (;;) {
        prepare();
        operate();
    }
}

void worker_context(struct vcpu_context *context, unsigned id)
{
    vcpu_context_init(context, id);
    context->registers.rip = (u64)work;
    for (unsigned vector = 0; vector < 32; vector++)
        context->traps[vector] =
            (struct trap_info){vector, TRAP_MASK_EVENTS, GUEST_CS64, trap_entry(vector)};
}

void workers_init(u64 seed)
{
    for (unsigned id = 0; id < vcpu_count; id++) {
        struct worker *worker = vcpus[id].data = &workers[id];
        const void *page = page_alloc();

        worker->random = mix(mix(seed) + id);
        worker->edge = SHARED_AREA + (FIRST_WINDOW + 4 * id) * PAGE_SIZE;
        MUST(map(worker->edge, entry_for(page, PTE_DATA | PTE_NO_EXECUTE)));
        MUST(map(worker->edge + 2 * PAGE_SIZE, entry_for(page, PTE_PRESENT | PTE_NO_EXECUTE)));
    }
    for (unsigned vector = 0; vector < TRAP_ENTRIES; vector++)
        trap_handle(vector, abandon);
    trap_handle(TRAP_EVENT, dismiss_events);
    trap_handle(TRAP_FAILSAFE, dismiss_events);
}

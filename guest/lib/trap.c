#include "guest/lib/guest.h"

/* The instructions of one TRY(). A one-byte nop lies at `end`, where a trap after them points. */
struct fixup {
    u64 start, end;
};

extern const struct fixup fixups_start[], fixups_end[];

static trap_handler *handlers[TRAP_ENTRIES];

void trap_handle(unsigned vector, trap_handler *handler)
{
    ASSERT(vector < TRAP_ENTRIES);
    handlers[vector] = handler;
}

void trap_forget(void)
{
    this_vcpu()->caught = (struct trap){.vector = TRAP_NONE};
    barrier();
}

struct trap trap_caught(void)
{
    barrier();
    return this_vcpu()->caught;
}

struct trap try_read(const void *address)
{
    return TRY("mov (%0), %%rax", : : "D"(address) : "rax", "memory");
}

struct trap try_write(void *address, u64 value)
{
    return TRY("mov %1, (%0)", : : "D"(address), "S"(value) : "memory");
}

static bool try_catch(struct frame *frame)
{
    struct vcpu *vcpu = this_vcpu();

    for (const struct fixup *fixup = fixups_start; fixup < fixups_end; fixup++) {
        if (frame->rip < fixup->start || frame->rip > fixup->end)
            continue;
        vcpu->caught = (struct trap){frame->vector, frame->error, frame->rip - fixup->start,
                                     frame->vector == TRAP_PAGE_FAULT ? vcpu->info->cr2 : 0};
        frame->rip = fixup->end + 1;
        return true;
    }
    return false;
}

void frame_panic(const struct frame *frame)
{
    print("rax %016lx rbx %016lx rcx %016lx rdx %016lx\n", frame->rax, frame->rbx, frame->rcx,
          frame->rdx);
    print("rsi %016lx rdi %016lx rsp %016lx cr2 %016lx\n", frame->rsi, frame->rdi, frame->rsp,
          this_vcpu()->info->cr2);
    panic("trap %ld, error 0x%lx, at %x:%lx on vCPU %u", frame->vector, frame->error,
          (u16)frame->cs, frame->rip, this_vcpu()->id);
}

void trap_dispatch(struct frame *frame)
{
    if (frame->vector < TRAP_CALLBACKS && try_catch(frame))
        return;
    if (handlers[frame->vector])
        handlers[frame->vector](frame);
    else if (frame->vector == TRAP_EVENT)
        events_dispatch();
    else if (this_vcpu()->user_frame && frame_from_user(frame))
        user_stop(frame);
    else
        frame_panic(frame);
}

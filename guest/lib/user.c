#include "guest/lib/guest.h"

#define SYSCALL_LENGTH 2

void user_enter(const struct frame *frame, u64 *stack, void (*enter)(const struct frame *, u64));
_Noreturn void user_leave(u64 stack);
extern const u8 user_exit[];

static struct frame frame_for(u64 cs, u64 rip)
{
    return (struct frame){
        .rip = rip,
        .cs = cs,
        .rflags = FLAG_FIXED | FLAG_IF,
        .rsp = vcpu_user_stack_top(),
        .ss = GUEST_SS,
    };
}

struct frame user_frame(u64 (*function)(u64), u64 argument)
{
    struct frame frame = frame_for(GUEST_CS64, (u64)function);

    frame.rdi = argument;
    frame.rsp -= sizeof(u64);
    *(u64 *)frame.rsp = (u64)user_exit;
    return frame;
}

struct frame user_frame32(const void *code)
{
    return frame_for(GUEST_CS32, (u64)code);
}

void user_run(struct frame *frame)
{
    struct vcpu *vcpu = this_vcpu();
    bool enabled = events_disable();

    vcpu->user_frame = frame;
    user_enter(frame, &vcpu->user_caller_stack, cpu_kind.enter_user);
    events_restore(enabled);
}

void user_stop(const struct frame *frame)
{
    struct vcpu *vcpu = this_vcpu();

    events_disable();
    *vcpu->user_frame = *frame;
    vcpu->user_frame = NULL;
    user_leave(vcpu->user_caller_stack);
}

u64 user_call(u64 (*function)(u64), u64 argument)
{
    struct frame frame = user_frame(function, argument);

    user_run(&frame);
    if (frame.vector != TRAP_SYSCALL || frame.rip != (u64)user_exit + SYSCALL_LENGTH)
        frame_panic(&frame);
    return frame.rax;
}

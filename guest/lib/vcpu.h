/* vCPUs. Each finds its own data from its stack pointer, which leaves FS and GS to the guest. */
#pragma once

#include "guest/lib/event.h"
#include "guest/lib/trap.h"

typedef void vcpu_job(void *argument);

struct vcpu {
    struct vcpu_info *info;
    void *data; /* for the guest's own use */
    unsigned id;

    /* The rest is the library's. */
    bool started, has_user_root;
    u32 doorbell;  /* a masked port to sleep on */
    u32 kick_port; /* another, for locks */
    u32 timer_port;
    event_handler *timer_handler;
    vcpu_job *job;
    void *argument;
    struct vcpu *employer;
    struct trap caught;
    struct frame *user_frame;
    u64 user_caller_stack;
};

extern struct vcpu vcpus[ABI_VCPUS];
extern unsigned vcpu_count;

struct vcpu *this_vcpu(void);

/* Gives an idle vCPU a job, bringing it up the first time. Between jobs it sleeps. */
void vcpu_start(unsigned id, vcpu_job *job, void *argument);
/* Waits for the end of the job that the caller gave it. */
void vcpu_join(unsigned id);
/* From vCPU 0: runs the job on every vCPU and waits for them all. */
void vcpus_run(vcpu_job *job, void *argument);

u64 vcpu_stack_top(unsigned id);
u64 vcpu_user_stack_top(void);

void vcpus_init(void);
void vcpu_init(void);
/* Where every vCPU but the first begins. */
_Noreturn void vcpu_main(void);

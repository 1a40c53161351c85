#include "guest/lib/guest.h"

const struct start_info *start_info;
struct shared_info *shared_info;
struct cpu_kind cpu_kind;
struct memory_kind memory_kind;

void guest_start(void)
{
    vcpus_init();
    console_init();
    traps_init();
    parameters_init();
    vcpu_init();

    int status = guest_main();
    bool passed = checks_report();
    shutdown(status == 0 && passed ? SHUTDOWN_POWEROFF : SHUTDOWN_CRASH);
}

void shutdown(enum shutdown_reason reason)
{
    u32 code = reason;

    for (;;)
        hypercall(HC_SCHED_OP, SCHED_SHUTDOWN, &code);
}

static void require(bool pvh, const char *type)
{
    if (is_pvh() == pvh)
        return;
    print("This guest runs only with type=%s\n", type);
    shutdown(SHUTDOWN_CRASH);
}

void require_pv(void)
{
    require(false, "pv");
}

void require_pvh(void)
{
    require(true, "pvh");
}

void panic(const char *text, ...)
{
    char message[PRINT_MAX];

    FORMAT_ARGUMENTS(message, sizeof(message), text);
    print("panic: %s\n", message);
    shutdown(SHUTDOWN_CRASH);
}

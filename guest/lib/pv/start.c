#include "guest/lib/guest.h"

static void shared_info_map(void)
{
    static u8 window[PAGE_SIZE] ALIGNED(PAGE_SIZE);
    u64 entry = start_info->shared_info | PTE_DATA;

    if (hypercall(HC_UPDATE_VA_MAPPING, window, entry, VA_INVLPG) < 0)
        shutdown(SHUTDOWN_CRASH);
    shared_info = (struct shared_info *)window;
}

void pv_start(const struct start_info *info)
{
    start_info = info;
    cpu_kind = pv_cpu;
    pv_memory_init();
    shared_info_map();
    guest_start();
}

/*
 * Checks the machine that a PVH guest gets, on either interface. Say ple=1 or ple=0 to demand
 * pause-loop exits or none, and parallel=1 if the two vCPUs do not share a CPU.
 */
#include "guest/test/test-pvh/test.h"

int guest_main(void)
{
    require_pvh();
    test_start_of_day();
    test_hypercalls();
    test_what_others_use();
    test_processor();
    test_apic();
    test_starting_and_stopping();
    if (on_kvm())
        test_kvm();
    test_pause_loops();
    test_upcall_vector();
    return 0;
}

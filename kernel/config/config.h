/* What thimble.cfg says, once it has been read. reader.h reads it. */
#pragma once

#include "kernel/lib/limits.h"
#include "mm/options.h"
#include "sched/cpuset.h"
#include "sched/options.h"

#define CONFIG_VERSION 1

#define MAX_WEIGHT   65535
#define PATH_SIZE    1024
#define CMDLINE_SIZE 1024

#define MAX_CONFIG_SIZE (4 * MIB)
#define MAX_IMAGE_SIZE  (2 * GIB)
#define IMAGE_TOO_LARGE "the file is over 2 GiB; strip it, or give a smaller one"

#define NUMBER_AUTO (-1) /* a number that was given as "auto" */

enum end_action { END_DESTROY, END_RESTART, END_PRESERVE };
enum guest_type { TYPE_PV, TYPE_PVH };
enum interface { INTERFACE_XEN, INTERFACE_KVM };
enum io_role { IO_NONE, IO_CLIENT, IO_SERVER }; /* it has devices; it is the I/O domain */

struct options {
    struct mm_options mm;
    struct sched_options sched;
    int ple_gap;         /* in cycles, or NUMBER_AUTO; 0 turns pause-loop exits off */
    unsigned ple_window; /* in cycles */
    unsigned spare_cpus; /* the firmware's first so many stay unused */
    bool x2apic, iommu;
    bool tlb_model; /* QEMU has loaded the plugin */
    bool trace, trace_hypercalls;
    unsigned trace_records; /* in each log */
    bool stats;             /* print the counters at the end */
    i64 duration;           /* stop in good order after this many nanoseconds; 0 for never */
};

struct guest_config {
    char name[NAME_SIZE];
    enum guest_type type;
    enum interface interface;
    char kernel[PATH_SIZE];
    char ramdisk[PATH_SIZE];            /* empty for none */
    char cmdline[CMDLINE_SIZE];         /* with root and extra folded in */
    unsigned kernel_line, ramdisk_line; /* for messages; 0 if not from a file */
    u64 memory;                         /* bytes, a multiple of 1 MiB */
    unsigned vcpus;
    cpuset_t hard[MAX_VCPUS], soft[MAX_VCPUS];
    unsigned weight, cap;
    enum end_action on_poweroff, on_reboot, on_crash;
    enum xpti_mode xpti; /* the machine's, unless the guest has its own */
    enum io_role io;
    bool background; /* the run does not wait for it */
};

struct config {
    struct options options;
    unsigned guest_count;
    struct guest_config guests[MAX_GUESTS];
};

/* The `index`th option that is not at its default and that the scheduler ignores, or NULL. */
const char *config_ignored_option(const struct options *options, unsigned index);

/*
 * What a scenario file says: a machine, its guests, and changes to them. See docs/use/simulator.md.
 */
#pragma once

#include "kernel/config/config.h"
#include "sched/sched.h"

#define SCENARIO_VERSION 1
#define MAX_UNITS        16384
#define MAX_BURSTS       32
#define MAX_CHANGES      256

enum workload_kind { HOG, PERIODIC, PINGPONG, SPINNER };

struct workload {
    enum workload_kind kind;
    i32 run_us, sleep_us, jitter;
    i32 copies;
    unsigned burst_count;
    struct burst {
        i64 from, to;
    } bursts[MAX_BURSTS];
};

struct change {
    i64 at;
    char name[NAME_SIZE];
    unsigned section; /* the [guest] of that name */
    bool sets_weight, sets_cap, sets_hard, sets_soft;
    struct guest_config to;
};

struct scenario {
    i32 version;
    char topology[32];
    unsigned cpu_count;
    struct sched_place places[CPUSET_SIZE];
    i32 poke_latency_ns, switch_cost_ns;
    i64 duration;
    i32 seed;
    char policy[NAME_SIZE];

    struct config config; /* the options, and a guest for each [guest] */
    struct workload workloads[MAX_GUESTS];
    unsigned change_count;
    struct change changes[MAX_CHANGES]; /* earliest first */
};
extern struct scenario scenario;

/* These end the program if they cannot accept what they are given. */
void scenario_read(const char *path);
void scenario_set_options(const char *words);
void scenario_set_seed(const char *text);
void scenario_finish(void);

/* main.c */
#define STATUS_BROKEN  1
#define STATUS_REFUSED 2
_Noreturn void refuse(const char *text, ...) PRINTF(1, 2);

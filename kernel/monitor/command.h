/*
 * The monitor's parts, for each other. A command is a row of the table in
 * commands.c. Its usage is also its grammar: arguments.c reads and checks every
 * value before the command runs, so a script can be checked without running it.
 */
#pragma once

#include "boot/config_reader.h"
#include "kernel/domain.h"

#define LINE_SIZE 256

/* What is not given is NULL, -1 or empty. */
struct arguments {
    struct domain *domain;
    i32 vcpu; /* also -1 for "all" */
    i32 weight, cap;
    cpuset_t hard, soft;
    i64 time;
    u64 address;
    bool has_address;
    struct flush_policy flush_policy; /* the present one, unless another is given */
};

struct command {
    const char *name;
    const char *usage; /* made of the parameters in arguments.c */
    const char *help;
    void (*run)(const struct arguments *given);
};

/* The domain that was named, or else all. */
#define for_each_given_domain(d, given)                                                            \
    for_each_domain (d)                                                                            \
        if (!(given)->domain || (given)->domain == (d))

/*
 * commands.c. Reads a line, and with `run` runs it. Its number is 0 unless it is the
 * script's. False after saying what is wrong, with config_refuse(), as commands may too.
 */
bool monitor_line(const char *text, size_t length, unsigned number, bool run);

/* arguments.c */
#define arguments_refuse config_refuse
bool arguments_read(struct arguments *given, const struct command *command, const char **words);

/* script.c */
void command_sleep(const struct arguments *given);

/* status.c */
void status_init(void);
void command_list(const struct arguments *given);
void command_vcpu_list(const struct arguments *given);
void command_top(const struct arguments *given);
void command_runqueues(const struct arguments *given);
void command_counters(const struct arguments *given);

/* steer.c */
bool monitor_is_running(const struct domain *domain); /* says so if it is not */
void command_console(const struct arguments *given);
void command_pause(const struct arguments *given);
void command_unpause(const struct arguments *given);
void command_destroy(const struct arguments *given);
void command_share(const struct arguments *given);
void command_pin(const struct arguments *given);
void command_flush_policy(const struct arguments *given);
void command_quit(const struct arguments *given);

/* walk.c */
void walk_init(void);
void command_walk(const struct arguments *given);

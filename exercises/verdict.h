/*
 * The way to the grader, which believes nothing that a program prints, since the student's code
 * can print too. The grader hands over a file in memory. Before any constructor runs, it is mapped,
 * sealed against every other way of writing, and closed. See scripts/grader/verdict.py.
 *
 * All here is static, so that the student's code cannot call it by name. One file of each program
 * includes this, before anything else, and is the first to be linked.
 */
#pragma once

#define _GNU_SOURCE
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define VERDICT_VARIABLE "THIMBLE_VERDICT=" /* the file's descriptor */
#define VERDICT_SEALS    (F_SEAL_FUTURE_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)

static char *verdict_text; /* NULL in a program that is run by hand */
static size_t verdict_size;

static void verdict_map(int file)
{
    verdict_size = lseek(file, 0, SEEK_END);
    verdict_text = mmap(NULL, verdict_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (verdict_text == MAP_FAILED || fcntl(file, F_ADD_SEALS, VERDICT_SEALS) || close(file)) {
        perror("cannot take the grader's file");
        _exit(EXIT_FAILURE);
    }
}

/*
 * Shows where the time went, for scripts/grader/crash.py. The sanitizer takes every address for one
 * that follows a call, and looks up the byte before it. The program never runs on.
 */
static void verdict_out_of_time(int number, siginfo_t *info, void *context)
{
    (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]++;
    __sanitizer_print_stack_trace();
    raise(number);
}

/* It is too early for getenv(). */
static void verdict_start(int argc, char **argv, char **environment)
{
    size_t length = strlen(VERDICT_VARIABLE);

    (void)argc;
    (void)argv;
    sigaction(SIGXCPU,
              &(struct sigaction){.sa_sigaction = verdict_out_of_time,
                                  .sa_flags = SA_SIGINFO | SA_RESETHAND},
              NULL);
    for (char **entry = environment; *entry; entry++)
        if (!strncmp(*entry, VERDICT_VARIABLE, length))
            verdict_map((int)strtol(*entry + length, NULL, 10));
}

__attribute__((used,
               section(".preinit_array"))) static void (*verdict_starter)(int, char **,
                                                                          char **) = verdict_start;

/* What is written has been added to the verdict once the stream is closed. */
static FILE *verdict_open(void)
{
    FILE *stream =
        verdict_text ? fmemopen(verdict_text, verdict_size, "a") : fdopen(dup(STDOUT_FILENO), "w");

    if (!stream)
        abort();
    return stream;
}

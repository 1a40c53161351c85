/*
 * The serial line. Every line names its source, "(thimble) " or "GUEST| ", and
 * control characters are escaped, so no guest can speak for anyone else. A line
 * that another source interrupts ends in a lone backslash.
 */
#pragma once

#include "kernel/trap.h"

#define PRINT_LINE_SIZE 768

enum exit_status { EXIT_OK, EXIT_GUEST_FAILED, EXIT_BAD_INPUT, EXIT_PANIC };

/* One whole line from the hypervisor. */
void print(const char *text, ...) PRINTF(1, 2);

/* Bytes from a guest. `name` is its domain's own array, by whose address it is known. */
void print_guest(const char *name, const char *bytes, size_t size) __attribute__((nonnull));

/* The monitor's echo: `change` has made the line `line`. With NULL, a new prompt begins. */
void print_prompt(const char *line, const char *change);
void print_prompt_end(void);

_Noreturn void panic_at(const struct registers *registers, const char *cause);

/* Reports the status on the serial line, and turns the machine off. */
_Noreturn void machine_stop(enum exit_status status);

/*
 * The service thread: the only one whose root maps all memory, whatever the
 * domains' modes. It builds, destroys and restarts domains, and reads input.
 */
#pragma once

#include "boot/config.h"

/* `domains` must be filled in. */
void service_init(const struct options *options);
void service_start(void);

void service_wake(void);

/* From the service thread: ends all domains in good order. */
void service_stop(void);
extern bool service_stopping;

/* For the service thread: the options that domains are built with. */
extern struct options service_options;

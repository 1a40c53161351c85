/* Guests' consoles: a ring in the guest's memory for each direction. */
#pragma once

#include "kernel/domain.h"

/* Prints what the guest has put in its ring, on its own time. */
void console_drain(struct vcpu *self);

void console_put(struct vcpu *self, char byte);
long console_io(struct vcpu *self, u32 command, u32 size, u64 buffer);

/* For the service thread: what an ended guest left unprinted. */
void console_print_ring(struct domain *domain);

/* For the service thread. Input goes to the first guest that is left, unless another is chosen. */
extern struct domain *console_chosen;

/*
 * For the service thread: passes on what was typed. Returns false if some has to wait.
 * `may_unpause` says that a script is still running.
 */
bool console_feed(bool may_unpause);

/* Running a command while a lock is held.
 *
 *     ringctl ── guardian ── command ── its descendants
 *
 * ringctl and the command are in the caller's process group, so the terminal treats them as one
 * program. The guardian has a session of its own, where nothing that stops or kills that group
 * reaches it. It renews the lock, and lets go only when it has no descendant left. */
#ifndef CTL_LOCK_HOLD_H
#define CTL_LOCK_HOLD_H

#include <signal.h>

#include "ctl/ctl.h"

struct holding {
    struct ring_client *client;
    struct ring_bytes name; /* followed by a NUL */
    struct ring_hold hold;
    char **command;

    /* What the command inherits from the caller. */
    sigset_t mask;
    struct sigaction on_child;
};

/* In ringctl, which has the lock and has set the first four fields. Returns the exit status. */
int hold_while_running(struct holding *holding);

/* In the guardian, with all signals blocked. Each byte from `orders_fd` is a signal for the
 * command, and its end is the end of ringctl. Returns the exit status. */
int guardian_run(struct holding *holding, int orders_fd);

#endif

/* What this process has run out of: descriptors, tasks, the kernel's memory, or epoll watches.
 *
 * Like the limits themselves, this is the whole process's. It is for the event loop's thread. */
#ifndef DAEMON_SHORTAGE_H
#define DAEMON_SHORTAGE_H

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* Who wants descriptors. The last few are kept for the ring's own connections, its saved state and
 * a new engine; and a few before those for clients that only ask, such as "ringctl status". */
enum claim {
    CLAIM_WORK, /* a job, or a client that sends or receives */
    CLAIM_CLIENT,
};

/* Returns 0 if there are descriptors to spare for that, or -1 with an error. */
int shortage_check(enum claim claim, struct error *error);

/* Whether not even one more thread can be started. */
bool shortage_of_tasks(void);

/* Keep enough to reach this many nodes at once. */
void shortage_reserve_for(unsigned nodes);

/* Making a socket, a process, a thread or an event source has failed with this errno value. Returns
 * "CAUSE; REMEDY" if that means a shortage, which is then remembered, and otherwise NULL. */
const char *shortage_note(int failure);

/* The same, but with strerror() for any other failure. */
const char *shortage_explain(int failure);

/* Warn of each shortage that lasts. Call it each beat. */
void shortage_warn(json_t *warnings);

#endif

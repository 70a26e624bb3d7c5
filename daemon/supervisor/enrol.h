/* "sudo ringd --join HOST" where the system service is installed: the service joins, not this
 * process. */
#ifndef DAEMON_SUPERVISOR_ENROL_H
#define DAEMON_SUPERVISOR_ENROL_H

#include <stdbool.h>

struct node;

/* Whether root is asking for a join with the service's own paths, under a systemd that has it. */
bool enrol_applies(const struct node *node);

/* Start the service with this command line's join, wait until it is in the ring, and enable it.
 * Uses only the node's settings. Returns the exit status, having said why if that is not 0. */
int enrol_run(struct node *node);

#endif

/* "sudo ringd --join HOST" where the system service is installed: the service joins, not this
 * process. */
#ifndef DAEMON_SUPERVISOR_ENROL_H
#define DAEMON_SUPERVISOR_ENROL_H

#include "daemon/supervisor/config.h"

/* Whether root is asking for a join with the service's own paths, under a systemd that has it. */
bool enrol_applies(const struct config_flags *flags);

/* Start the service with this command line's join, wait until it is in the ring, and enable it.
 * Returns the exit status, having said why if that is not 0. */
int enrol_run(const struct config *config, const struct config_flags *flags);

#endif

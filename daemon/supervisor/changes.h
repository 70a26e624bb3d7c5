/* What each new view changed, in words: for the log, and for the status. */
#ifndef DAEMON_SUPERVISOR_CHANGES_H
#define DAEMON_SUPERVISOR_CHANGES_H

#include <jansson.h>

#include "daemon/core/traffic/handover.h"

/* Log a new view with its reasons, and keep it among the latest in the array `changes`. */
void changes_note(json_t *changes, const struct handover *handover);

#endif

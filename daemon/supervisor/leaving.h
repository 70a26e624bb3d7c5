/* Beginning a departure, and acting on its end. The core decides the steps in between
 * (core/membership/departure.h). */
#ifndef DAEMON_SUPERVISOR_LEAVING_H
#define DAEMON_SUPERVISOR_LEAVING_H

#include "daemon/supervisor/supervisor.h"

/* Begin; or if that has been done, stop waiting for holders. */
void leaving_begin(struct supervisor *supervisor, enum wish wish);

/* End the daemon if the node is out. Call it after every event. */
void leaving_advance(struct supervisor *supervisor);

local_handler leaving_serve_leave;
local_handler leaving_serve_hold;
local_handler leaving_serve_await;

#endif

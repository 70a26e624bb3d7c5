/* Removing another node from the ring, on request. */
#ifndef DAEMON_SUPERVISOR_EVICTION_H
#define DAEMON_SUPERVISOR_EVICTION_H

#include "daemon/clients/local.h"

/* The context is the membership. It is answered once the ring has forgotten the node. */
local_handler eviction_serve;

#endif

/* Removing another node from the ring, on request. */
#ifndef DAEMON_CLUSTER_EVICTION_H
#define DAEMON_CLUSTER_EVICTION_H

#include "daemon/clients/local.h"

/* The request "evict", with "node" and "force". It is answered once the ring has forgotten the
 * node. */
local_handler eviction_request;

#endif

/* Removing another node from the ring, on request. */
#ifndef NODE_EVICTION_H
#define NODE_EVICTION_H

#include "node/local.h"

/* The request "evict", with "node" and "force". It is answered once the ring has forgotten the
 * node. */
local_handler eviction_request;

#endif

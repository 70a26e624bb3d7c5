/* The local socket's protocol. Each request and answer is a 32-bit length and that much JSON. A
 * request has "version", "id" and "op"; its answer has the same "id", and "error" if it failed. */
#ifndef RING_PROTOCOL_H
#define RING_PROTOCOL_H

#include "lib/base/util.h"

enum {
    LOCAL_VERSION = 1,
};

#define LOCAL_REQUEST_MAX (3 * MIB) /* a registry value, escaped */
#define LOCAL_ANSWER_MAX (64 * MIB)

/* The descriptors that come with the answer to "attach". */
enum {
    ATTACH_FD_STORE,
    ATTACH_FD_DOORBELL, /* wakes the engine */
    ATTACH_FD_BELL,     /* wakes the client */
    ATTACH_FD_COUNT,
};

#endif

/* The gate in front of libfabric's sockets.
 *
 * libfabric takes whoever connects for a peer, and crashes on frames that no peer would send. So
 * gate.c stands in for the C library's connect(), send(), accept() and recv(). A connection that
 * this process dials begins with a pass, and libfabric reads nothing from one that it accepts
 * unless that began with the same. */
#ifndef DAEMON_ENGINE_GATE_H
#define DAEMON_ENGINE_GATE_H

#include <stdint.h>

enum {
    GATE_DESCRIPTORS_MAX = 512, /* a connection with a higher descriptor is refused */
    GATE_STRANGERS_MAX = 128,   /* accepted connections that have yet to show a pass */
};

/* Say where the pass is, before MPI_Init. It may change at any time, and 0 admits nobody. */
void gate_open(const _Atomic uint64_t *pass);

#endif

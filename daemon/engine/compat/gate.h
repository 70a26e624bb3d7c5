/* The gate in front of libfabric's sockets.
 *
 * libfabric takes whoever connects for a peer, and crashes on frames that no peer would send. So
 * gate.c stands in for the C library's connect(), send(), accept() and recv(). A connection that
 * this process dials begins with a pass, and libfabric reads nothing from one that it accepts
 * unless that began with the same.
 *
 * Needs: that libfabric makes those four calls through the C library, from one thread at a time;
 * that the side which dials speaks first, with send(); and that the other reads first with recv().
 * If not: where only one end goes round the gate, no link can be made. Where both do, links work
 * and strangers get in, which only tests/e2e/test_strangers.c would show. */
#ifndef DAEMON_ENGINE_COMPAT_GATE_H
#define DAEMON_ENGINE_COMPAT_GATE_H

#include <stdint.h>

enum {
    GATE_DESCRIPTORS_MAX = 512, /* a connection with a higher descriptor is refused */
    GATE_STRANGERS_MAX = 128,   /* accepted connections that have yet to show a pass */
};

/* Say where the pass is, before MPI_Init. It may change at any time, and 0 admits nobody. */
void gate_open(const _Atomic uint64_t *pass);

#endif

/* The gate in front of libfabric's sockets.
 *
 * libfabric takes whoever connects for a peer, and crashes on frames that no peer would send. So
 * gate.c stands in for the C library's connect(), send(), accept() and recv(). A connection that
 * this process dials begins with a pass, and libfabric reads nothing from one that it accepts
 * unless that began with the same.
 *
 * Needs: that libfabric makes those four calls through the C library, from one thread at a time;
 * that the side which dials speaks first, with send(); and that the other reads first with recv().
 * If not: where only one end goes round the gate, no link can be made. Where both do, strangers
 * could get in, so gate_was_bypassed() fails the probe and every link. */
#ifndef DAEMON_ENGINE_COMPAT_GATE_H
#define DAEMON_ENGINE_COMPAT_GATE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    GATE_DESCRIPTORS_MAX = 512, /* a connection with a higher descriptor is refused */
    GATE_STRANGERS_MAX = 128,   /* accepted connections that have yet to show a pass */
};

/* Say where the pass is, before MPI_Init. It may change at any time, and 0 admits nobody. */
void gate_open(const _Atomic uint64_t *pass);

/* Whether a link that has just come up did so without a pass: none has ever been shown or checked,
 * or this process has spoken on a connection that had none. Any thread may ask. */
bool gate_was_bypassed(void);

#endif

/* Beacons: how nodes on one network find each other when neither is where the other knew it.
 *
 * A beacon is a UDP datagram to all hosts of the link, at the number of the control port. It says
 * which node is at which address, and is signed with the ring's key. It is only a hint where to
 * dial, and is never answered. */
#ifndef DAEMON_NET_BEACON_H
#define DAEMON_NET_BEACON_H

#include "daemon/net/advertise.h"
#include "daemon/net/key.h"

/* Returns a socket for both directions, which the caller closes; or -1. */
int beacon_open(const struct advertised *own);

/* At best effort. */
void beacon_send(int fd, const struct advertised *own, unsigned port, const struct secret *key,
                 uint64_t id);

/* Take one datagram. Returns false if none waits. *id is 0 unless it is a beacon of this ring. */
bool beacon_receive(int fd, const struct secret *key, uint64_t *id, struct address *address);

#endif

/* Keeping a node in its ring while the machines' addresses change.
 *
 * A node that has moved dials the others where it knew them. If they have moved too, beacons
 * (net/beacon.h) bring them together: a node sends them while it is out of the ring at another
 * address than its view has, and listens while it, or any other node, is out. */
#ifndef DAEMON_CLUSTER_ROAMING_H
#define DAEMON_CLUSTER_ROAMING_H

#include "daemon/cluster/peers.h"
#include "daemon/net/advertise.h"

struct roaming {
    /* Set by the owner. */
    struct membership *membership;
    struct peers *peers;
    struct advertised *own;

    bool open;
    int interfaces; /* see net/interfaces.h */
    bool unchecked; /* a change has yet to be looked at */
    int beacons;    /* or -1 */
    uint64_t next_beacon_ms;
    unsigned visits;
};

int roaming_open(struct roaming *roaming, struct error *error);

/* All zeros may be closed. */
void roaming_close(struct roaming *roaming);

/* Move the node if its network has changed. Returns whether it has a network again, or a
 * new one. */
bool roaming_follow(struct roaming *roaming);

/* The node has taken another address: drop what is tied to one that the machine has lost. */
void roaming_moved(struct roaming *roaming);

void roaming_tick(struct roaming *roaming, uint64_t now_ms);

/* The address of some other node of a view, which may be NULL. */
bool roaming_find_peer(const struct view *view, uint64_t self, struct address *peer);

#endif

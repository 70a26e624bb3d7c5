/* Which of this machine's addresses the other nodes are told, and MPI uses.
 *
 * A node that listens on every address works that out from where its peers are, within the
 * interface if the user named one; and again when the machine loses that address. */
#ifndef DAEMON_NET_ADVERTISE_H
#define DAEMON_NET_ADVERTISE_H

#include <jansson.h>

#include "lib/base/address.h"

enum {
    ADVERTISE_LIST_MAX = 8,
};

struct advertised {
    /* Set by the owner. */
    struct address bound;         /* may be every address */
    const char *named_interface;  /* by the user, or "" */
    bool patient;                 /* the address or interface has served before, so it is no slip */
    void (*moved)(void *context); /* NULL for one who only asks what would be chosen */
    void *context;

    struct address address;
    char text[ADDRESS_TEXT_SIZE];
    char interface[IF_NAMESIZE];
    sa_family_t family;     /* that it must have; AF_UNSPEC on [::], until a ring demands one */
    struct address awaited; /* a peer to which there was no way at the start, or all zeros */
    char home[IF_NAMESIZE]; /* the interface that it prefers, while it makes do with another */
    bool stand_in;          /* `address` is loopback's, until the one that was asked for appears */
    struct error trouble;   /* why the network cannot be used, or "" */
};

/* At the start: the address given, or else the one that leads to `peer`, which may be NULL. If
 * that is missing, and may yet come, the node gets a stand-in. */
int advertise_choose(struct advertised *own, const struct address *peer, struct error *error);

/* Take the address that leads to `peer`, unless the user chose one or an interface. For a node that
 * no other has to reach yet. The first tells whether that would change anything. */
bool advertise_would_face(const struct advertised *own, const struct address *peer,
                          struct address *address);
void advertise_face(struct advertised *own, const struct address *peer);

/* Keep to this family from now on. Returns false if the node listens at no such address. */
bool advertise_family(struct advertised *own, sa_family_t family);

/* Choose as at the start, now that the address of a first peer is known. */
void advertise_await(struct advertised *own, const struct address *peer);

/* The machine's network may have changed: take another address if this one has gone. `peer` is some
 * node to reach, or NULL. Returns whether the node has a network. */
bool advertise_follow(struct advertised *own, const struct address *peer, bool reached);

void advertise_warn(const struct advertised *own, json_t *warnings);

/* A new array of the addresses at which a newcomer might reach this node, the best first. A node
 * that is `alone` will move to the one that is used; another's own is the ring's. */
json_t *advertise_list(const struct advertised *own, bool alone);

/* Call it each beat. A node that started before its network did moves there once it is up, unless
 * others have `reached` it where it is. */
void advertise_tick(struct advertised *own, bool reached);

#endif

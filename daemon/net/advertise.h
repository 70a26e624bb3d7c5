/* Which of this machine's addresses the other nodes are told, and MPI uses.
 *
 * A node that listens on every address works that out from where its peers are, within the
 * interface if the user named one. */
#ifndef DAEMON_NET_ADVERTISE_H
#define DAEMON_NET_ADVERTISE_H

#include "lib/base/address.h"

struct advertised {
    /* Set by the owner. */
    struct address bound;        /* may be every address */
    const char *named_interface; /* by the user, or "" */
    void (*moved)(void *context);
    void *context;

    struct address address;
    char text[ADDRESS_TEXT_SIZE];
    char interface[IF_NAMESIZE];
    sa_family_t family;     /* that it must have; AF_UNSPEC on [::], until a ring demands one */
    struct address awaited; /* a peer to which there was no way at the start, or all zeros */
};

/* At the start: the address given, or else the one that leads to `peer`, which may be NULL. */
int advertise_choose(struct advertised *own, const struct address *peer, struct error *error);

/* Take the address that leads to `peer`, unless the user chose one or an interface. For a node that
 * no other has to reach yet. The first tells whether that would change anything. */
bool advertise_would_face(const struct advertised *own, const struct address *peer,
                          struct address *address);
void advertise_face(struct advertised *own, const struct address *peer);

/* Keep to this family from now on. Returns false if the node listens at no such address. */
bool advertise_family(struct advertised *own, sa_family_t family);

/* Call it each beat. A node that started before its network did moves there once it is up, unless
 * others have `reached` it where it is. */
void advertise_tick(struct advertised *own, bool reached);

#endif

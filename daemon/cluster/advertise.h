/* Which of this machine's addresses the other nodes are told, and MPI uses.
 *
 * A node that listens on every address works that out from where its peers are, within the
 * interface if the user named one. Changing it replaces the engine. */
#ifndef DAEMON_CLUSTER_ADVERTISE_H
#define DAEMON_CLUSTER_ADVERTISE_H

#include "lib/base/address.h"

struct node;

/* At the start: the address given, or else the one that leads to `peer`, which may be NULL. */
int advertise_choose(struct node *node, const struct address *peer, struct error *error);

/* Take the address that leads to `peer`, unless the user chose one or an interface. For a node that
 * no other has to reach yet. The first tells whether that would change anything. */
bool advertise_would_face(const struct node *node, const struct address *peer,
                          struct address *address);
void advertise_face(struct node *node, const struct address *peer);

/* Keep to this family from now on. Returns false if the node listens at no such address. */
bool advertise_family(struct node *node, sa_family_t family);

/* Call it each beat. A node that started before its network did moves there once it is up. */
void advertise_tick(struct node *node);

#endif

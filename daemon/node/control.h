/* The control port: its address, strangers who have yet to authenticate, and who serves what. */
#ifndef NODE_CONTROL_H
#define NODE_CONTROL_H

#include "node/channel.h"

struct control {
    struct address bound;      /* may be every address */
    struct address advertised; /* where the other nodes reach this one */
    char interface[IF_NAMESIZE];
    bool guessed;       /* `advertised` is this daemon's guess, not the user's choice */
    sa_family_t family; /* that it must have; AF_UNSPEC on [::], until a ring has demanded one */
    sd_event_source *listener;
    struct channel_list channels; /* all of them, the oldest first */
};

/* Listen, and choose the advertised address: the one given, or else the one that leads to `peer`,
 * which may be NULL. */
int control_open(struct node *node, const struct address *peer, struct error *error);
void control_close(struct node *node);

/* Advertise the address that leads to `peer` from now on, unless the user chose one. For a node
 * that no other has to reach yet. */
void control_face(struct node *node, const struct address *peer);

/* Advertise an address of this family from now on. Returns false if the node listens at none. */
bool control_keep_to_family(struct node *node, sa_family_t family);

/* End the handshakes that have taken too long. */
void control_tick(struct node *node, uint64_t now_ms);

/* For channel.c: an accepted channel has authenticated, or has closed without doing so. */
void control_serve(struct channel *channel, const char *service);
void control_turn_away(struct channel *channel);

#endif

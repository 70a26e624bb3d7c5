/* The control port: its address, strangers who have yet to authenticate, and who serves what. */
#ifndef DAEMON_NET_CONTROL_H
#define DAEMON_NET_CONTROL_H

#include "daemon/net/channel.h"

struct control {
    struct address bound;      /* may be every address */
    struct address advertised; /* where the other nodes reach this one */
    char interface[IF_NAMESIZE];
    sa_family_t family;     /* that it must have; AF_UNSPEC on [::], until a ring demands one */
    struct address awaited; /* a peer to which there was no way at the start, or all zeros */
    sd_event_source *listener;
    struct channel_list channels; /* all of them, the oldest first */
};

/* Listen, and choose the address to advertise. `peer` is as for advertise_choose(). */
int control_open(struct node *node, const struct address *peer, struct error *error);
void control_close(struct node *node);

/* End the handshakes that have taken too long. */
void control_tick(struct node *node, uint64_t now_ms);

/* For channel.c: an accepted channel has authenticated, or has closed without doing so. */
void control_serve(struct channel *channel, const char *service);
void control_turn_away(struct channel *channel);

#endif

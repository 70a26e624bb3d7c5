/* Invitations: tokens that this node has given out, each good for the ring's key once. */
#ifndef DAEMON_CLUSTER_INVITE_H
#define DAEMON_CLUSTER_INVITE_H

#include "daemon/clients/local.h"
#include "daemon/net/channel.h"

enum {
    INVITES_MAX = 256, /* a newer one replaces the oldest */
};

struct invites {
    struct invite {
        struct token token;
        uint64_t expires_ms;
        bool used;
    } list[INVITES_MAX];
    unsigned next;
};

/* The request "invite". */
void invite_request(struct node *node, struct local_client *client, json_t *request);

/* Whether a token is good. If so, *secret is what its holder must prove. */
enum hello_verdict invite_check(struct node *node, uint64_t token_id, struct secret *secret);

/* Give the key to the dialler of a channel that has proved a token. */
void invite_serve(struct channel *channel);

#endif

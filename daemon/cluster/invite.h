/* Invitations: tokens that this node has given out, each good for the ring's key once. */
#ifndef DAEMON_CLUSTER_INVITE_H
#define DAEMON_CLUSTER_INVITE_H

#include "daemon/net/connection.h"

#define INVITE_SERVICE "invite"

enum {
    INVITES_MAX = 256, /* a newer one replaces the oldest */
    INVITE_LIFE_S = 600,
};

/* All zeros is none. */
struct invites {
    struct invite {
        struct token token;
        uint64_t expires_ms;
        bool used;
    } list[INVITES_MAX];
    unsigned next;
};

void invite_create(struct invites *invites, uint64_t life_s, char text[TOKEN_TEXT_SIZE]);

/* Let every token expire now. */
void invite_withdraw_all(struct invites *invites);

/* Whether a token is good. If so, *secret is what its holder must prove. */
enum hello_verdict invite_check(struct invites *invites, uint64_t token_id, struct secret *secret);

/* Give the key to the dialler of a connection that has proved a token. */
void invite_serve(struct invites *invites, struct connection *connection);

#endif

/* Invitations. */
#include "daemon/cluster/invite.h"

#include <sodium.h>

#include "daemon/log.h"
#include "lib/base/clock.h"

void invite_create(struct invites *invites, uint64_t life_s, char text[TOKEN_TEXT_SIZE])
{
    struct invite *invite = &invites->list[invites->next++ % INVITES_MAX];
    *invite = (struct invite){ .expires_ms = clock_now_ms() + life_s * 1000 };
    token_create(text);
    token_parse(&invite->token, text);
}

void invite_withdraw_all(struct invites *invites)
{
    for (unsigned i = 0; i < INVITES_MAX; i++)
        invites->list[i].expires_ms = 0;
}

static struct invite *find(struct invites *invites, uint64_t token_id)
{
    for (unsigned i = 0; i < INVITES_MAX; i++) {
        if (invites->list[i].token.id == token_id)
            return &invites->list[i];
    }
    return NULL;
}

enum hello_verdict invite_check(struct invites *invites, uint64_t token_id, struct secret *secret)
{
    const struct invite *invite = find(invites, token_id);
    if (!invite)
        return HELLO_TOKEN_UNKNOWN;
    if (invite->used)
        return HELLO_TOKEN_USED;
    if (clock_now_ms() >= invite->expires_ms)
        return HELLO_TOKEN_EXPIRED;
    *secret = invite->token.secret;
    return HELLO_GO_ON;
}

void invite_serve(struct invites *invites, struct connection *connection)
{
    static const struct connection_events no_events;
    /* Since this handshake began, another holder may have finished, or the key been replaced. */
    struct invite *invite = find(invites, connection->token_id);
    if (!invite || invite->used || invite->expires_ms == 0)
        return;
    invite->used = true;
    sodium_memzero(&invite->token.secret, sizeof invite->token.secret);

    char host[ADDRESS_TEXT_SIZE];
    address_format_host(&connection->remote, host, sizeof host);
    log_say(LOG_NOTICE, "gave the ring's key to %s at %s, for a token", connection->peer_name,
            host);
    connection_adopt(connection, &no_events, NULL);
    connection_send(connection, connection->endpoint->key.secret.bytes, SECRET_BYTES);
    connection_end(connection, 0);
}

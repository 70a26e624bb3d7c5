/* Invitations. */
#include "daemon/cluster/invite.h"

#include "daemon/supervisor/node.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"

enum {
    INVITE_LIFE_S = 600,
};

void invite_request(struct node *node, struct local_client *client, json_t *request)
{
    if (!node_view(node)) {
        local_fail(client, "this node is not in a ring yet; invite from a member");
        return;
    }
    uint64_t asked_s = unsigned_at(request, "seconds");
    uint64_t life_s = asked_s > 0 ? MIN(asked_s, (uint64_t)INVITE_LIFE_S) : INVITE_LIFE_S;
    struct invite *invite = &node->invites.list[node->invites.next++ % INVITES_MAX];
    *invite = (struct invite){ .expires_ms = clock_now_ms() + life_s * 1000 };
    char text[TOKEN_TEXT_SIZE];
    token_create(text);
    token_parse(&invite->token, text);
    local_reply(client, json_pack("{s:s, s:s, s:I}", "address", node->self.address, "token", text,
                                  "expires_in_s", life_s));
    sodium_memzero(text, sizeof text);
}

static struct invite *find(struct node *node, uint64_t token_id)
{
    for (unsigned i = 0; i < INVITES_MAX; i++) {
        if (node->invites.list[i].token.id == token_id)
            return &node->invites.list[i];
    }
    return NULL;
}

enum hello_verdict invite_check(struct node *node, uint64_t token_id, struct secret *secret)
{
    const struct invite *invite = find(node, token_id);
    if (!invite)
        return HELLO_TOKEN_UNKNOWN;
    if (invite->used)
        return HELLO_TOKEN_USED;
    if (clock_now_ms() >= invite->expires_ms)
        return HELLO_TOKEN_EXPIRED;
    *secret = invite->token.secret;
    return HELLO_GO_ON;
}

static void ignore_record(struct channel *channel, const unsigned char *bytes, size_t size)
{
    (void)channel;
    (void)bytes;
    (void)size;
}

static void ignore_closing(struct channel *channel)
{
    (void)channel;
}

void invite_serve(struct channel *channel)
{
    static const struct channel_events events = { .record = ignore_record,
                                                  .closed = ignore_closing };
    struct node *node = channel->node;
    /* Another holder may have finished its handshake since this one began. */
    struct invite *invite = find(node, channel->token_id);
    if (!invite || invite->used)
        return;
    invite->used = true;
    sodium_memzero(&invite->token.secret, sizeof invite->token.secret);

    char host[ADDRESS_TEXT_SIZE];
    address_format_host(&channel->remote, host, sizeof host);
    log_say(LOG_NOTICE, "gave the ring's key to %s at %s, for a token", channel->peer_name, host);
    channel->events = &events;
    channel_send(channel, node->key.bytes, sizeof node->key.bytes);
    channel_end(channel, 0);
}

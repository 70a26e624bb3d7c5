/* An authenticated, encrypted connection between two daemons. */
#include "daemon/net/channel.h"

#include <netinet/tcp.h>

#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

enum {
    INTRODUCTION_MAX = 1024,
    HANDSHAKE_MS = 5000,
};

static void fail(struct channel *channel, enum channel_fault fault, const char *reason)
{
    channel->fault = fault;
    error_set(&channel->reason, "%s", reason);
    stream_end(&channel->stream, 0);
}

static void seal_into_stream(struct channel *channel, const void *bytes, size_t size)
{
    uint32_t length = (uint32_t)(size + RECORD_SEAL_BYTES);
    unsigned char *frame =
        (unsigned char *)bytes_reserve(&channel->stream.out, sizeof length + length);
    memcpy(frame, &length, sizeof length);
    handshake_seal(&channel->handshake, frame + sizeof length, bytes, size);
    channel->stream.out.size += sizeof length + length;
}

void channel_send(struct channel *channel, const void *bytes, size_t size)
{
    if (!stream_is_writable(&channel->stream))
        return;
    if (channel->keyed) {
        seal_into_stream(channel, bytes, size);
        stream_flush(&channel->stream);
    } else {
        bytes_append(&channel->unsent, &(uint32_t){ (uint32_t)size }, sizeof(uint32_t));
        bytes_append(&channel->unsent, bytes, size);
    }
}

void channel_send_json(struct channel *channel, json_t *value)
{
    char *text = must(json_dumps(value, JSON_COMPACT));
    channel_send(channel, text, strlen(text));
    free(text);
    json_decref(value);
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->unsent.size + channel->stream.out.size;
}

static void introduce(struct channel *channel, const char *service)
{
    const struct node_record *self = &channel->node->self;
    channel_send_json(channel, json_pack("{s:s*, s:I, s:I, s:s}", "service", service, "id",
                                         self->id, "session", self->session, "name", self->name));
}

static void send_unsent(struct channel *channel)
{
    while (channel->unsent.size > 0) {
        uint32_t size;
        memcpy(&size, channel->unsent.data, sizeof size);
        seal_into_stream(channel, channel->unsent.data + sizeof size, size);
        bytes_consume(&channel->unsent, sizeof size + size);
    }
    bytes_clear(&channel->unsent);
    stream_flush(&channel->stream);
}

static void take_verdict(struct channel *channel, enum hello_verdict verdict,
                         const struct hello *peer)
{
    switch (verdict) {
    case HELLO_GO_ON:
        channel->keyed =
            handshake_finish(&channel->handshake, peer, channel->dialled, &channel->secret);
        if (!channel->keyed)
            fail(channel, FAULT_NOT_RINGD, "its handshake is malformed");
        break;
    case HELLO_NO_COMMON_VERSION:
        fail(channel, FAULT_VERSION, "");
        error_set(&channel->reason,
                  "it speaks protocol version %u (back to %u), and this ringd %d (back to %d); "
                  "upgrade the older one",
                  peer->newest, peer->oldest, PROTOCOL_NEWEST, PROTOCOL_OLDEST);
        break;
    case HELLO_TOKEN_UNKNOWN:
        fail(
            channel, FAULT_TOKEN,
            "the token is unknown: only the daemon that gave it takes it, until that restarts; run "
            "\"ringctl invite\" again");
        break;
    case HELLO_TOKEN_USED:
        fail(channel, FAULT_TOKEN,
             "the token was already used; run \"ringctl invite\" for another");
        break;
    case HELLO_TOKEN_EXPIRED:
        fail(channel, FAULT_TOKEN, "the token has expired; run \"ringctl invite\" for another");
        break;
    default:
        fail(channel, FAULT_NONE, "it is not in a ring yet");
    }
    sodium_memzero(&channel->secret, sizeof channel->secret);
}

static void answer_hello(struct channel *channel, const struct hello *peer)
{
    struct node *node = channel->node;
    const struct view *view = node_view(node);
    handshake_begin(&channel->handshake, view ? view->ring : 0);
    enum hello_verdict verdict = HELLO_GO_ON;
    channel->token_id = peer->label;
    channel->secret = node->key;
    if (!hello_shares_version(peer))
        verdict = HELLO_NO_COMMON_VERSION;
    else if (!node->has_key)
        verdict = HELLO_NO_KEY_YET;
    else if (peer->label != 0)
        verdict = invite_check(node, peer->label, &channel->secret);
    channel->handshake.own.verdict = verdict;
    bytes_append(&channel->stream.out, &channel->handshake.own, sizeof(struct hello));
    take_verdict(channel, verdict, peer);
    if (channel->keyed)
        introduce(channel, NULL);
    stream_flush(&channel->stream);
}

static void read_hello(struct channel *channel)
{
    struct bytes *in = &channel->stream.in;
    if (!hello_plausible(in->data, in->size)) {
        fail(channel, FAULT_NOT_RINGD, "it does not speak ringd's protocol");
        return;
    }
    struct hello peer;
    if (in->size < sizeof peer)
        return;
    memcpy(&peer, in->data, sizeof peer);
    bytes_consume(in, sizeof peer);
    if (!channel->dialled) {
        answer_hello(channel, &peer);
        return;
    }
    channel->peer_ring = peer.label;
    take_verdict(channel, hello_shares_version(&peer) ? peer.verdict : HELLO_NO_COMMON_VERSION,
                 &peer);
    if (channel->keyed)
        send_unsent(channel);
}

static void read_introduction(struct channel *channel, const unsigned char *bytes, size_t size)
{
    json_t *introduction = json_loadb((const char *)bytes, size, 0, NULL);
    channel->peer_id = unsigned_at(introduction, "id");
    channel->peer_session = unsigned_at(introduction, "session");
    channel->open =
        channel->peer_id != 0 &&
        text_copy(channel->peer_name, sizeof channel->peer_name, text_at(introduction, "name"));
    if (!channel->open)
        fail(channel, FAULT_NOT_RINGD, "its introduction is malformed");
    else if (!channel->dialled)
        control_serve(channel, text_at(introduction, "service"));
    else if (channel->events->opened)
        channel->events->opened(channel);
    json_decref(introduction);
}

static void fail_to_open(struct channel *channel)
{
    const struct view *view = node_view(channel->node);
    if (channel->open)
        fail(channel, FAULT_NONE, "a record was tampered with");
    else if (!channel->dialled)
        fail(channel, FAULT_WRONG_KEY, "wrong key, or a replayed handshake");
    else if (view && channel->peer_ring != 0 && channel->peer_ring != view->ring)
        fail(channel, FAULT_WRONG_KEY,
             "wrong key: it belongs to a different ring. " JOIN_HOW_TO_MOVE);
    else
        fail(channel, FAULT_WRONG_KEY,
             "wrong key, or a replayed handshake; run \"ringctl invite\" on a member, or copy a "
             "member's key file");
}

static void on_input(void *context)
{
    struct channel *channel = context;
    if (!channel->keyed)
        read_hello(channel);
    unsigned char *bytes;
    size_t size;
    while (channel->keyed &&
           stream_take_frame(&channel->stream,
                             RECORD_SEAL_BYTES +
                                 (channel->open ? CHANNEL_RECORD_MAX : INTRODUCTION_MAX),
                             &bytes, &size)) {
        if (!handshake_open(&channel->handshake, bytes, &size))
            fail_to_open(channel);
        else if (channel->open)
            channel->events->record(channel, bytes, size);
        else
            read_introduction(channel, bytes, size);
    }
}

static void on_drained(void *context)
{
    struct channel *channel = context;
    if (channel->open && channel->events->drained)
        channel->events->drained(channel);
}

static void on_closed(void *context, int error)
{
    struct channel *channel = context;
    if (channel->reason.text[0] == '\0') {
        if (!channel->keyed &&
            (error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH))
            channel->fault = FAULT_UNREACHABLE;
        error_set(&channel->reason, "%s",
                  error != 0 ? strerror(error) : "it closed the connection");
    }
    TAILQ_REMOVE(&channel->node->control.channels, channel, in_node);
    if (channel->events)
        channel->events->closed(channel);
    else
        control_turn_away(channel);
    bytes_clear(&channel->unsent);
    sodium_memzero(channel, sizeof *channel);
    free(channel);
}

static struct channel *channel_create(struct node *node, int fd, const struct address *remote)
{
    static const struct stream_events events = { on_input, on_drained, on_closed };
    struct channel *channel = must(calloc(1, sizeof *channel));
    channel->node = node;
    channel->remote = *remote;
    channel->deadline_ms = clock_now_ms() + MAX(HANDSHAKE_MS, 2 * node->config.failure_timeout_ms);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    stream_open(&channel->stream, node->loop, fd, PRIORITY_OTHERS, &events, channel);
    TAILQ_INSERT_TAIL(&node->control.channels, channel, in_node);
    return channel;
}

struct channel *channel_accept(struct node *node, int fd, const struct address *remote)
{
    return channel_create(node, fd, remote);
}

struct channel *channel_dial(struct node *node, const struct address *address, const char *service,
                             const struct token *token, const struct channel_events *events,
                             void *owner)
{
    int fd =
        address_dial(address, address_is_any(&node->control.bound) ? NULL : &node->control.bound);
    int failure = fd < 0 ? errno : 0;
    /* Something for the loop to report the failure on. The daemon's limits on connections keep it
     * within its descriptors. */
    if (fd < 0)
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct channel *channel = channel_create(node, fd, address);
    channel->dialled = true;
    channel->events = events;
    channel->owner = owner;
    channel->secret = token ? token->secret : node->key;
    handshake_begin(&channel->handshake, token ? token->id : 0);
    introduce(channel, service);
    if (failure != 0)
        stream_end(&channel->stream, failure);
    stream_write(&channel->stream, &channel->handshake.own, sizeof(struct hello));
    return channel;
}

void channel_end(struct channel *channel, int error)
{
    stream_end(&channel->stream, error);
}

void channel_destroy(struct channel *channel)
{
    stream_abandon(&channel->stream);
    on_closed(channel, ECONNABORTED);
}

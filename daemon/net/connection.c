/* An authenticated, encrypted connection between two daemons. */
#include "daemon/net/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/frame.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

enum {
    INTRODUCTION_MAX = 1024,
    HANDSHAKE_MS = 5000,
};

static void fail(struct connection *connection, enum connection_fault fault, const char *reason)
{
    connection->fault = fault;
    error_set(&connection->reason, "%s", reason);
    stream_end(&connection->stream, 0);
}

static void seal_into_stream(struct connection *connection, const void *bytes, size_t size)
{
    char *sealed = frame_reserve(&connection->stream.out, size + RECORD_SEAL_BYTES);
    handshake_seal(&connection->handshake, (unsigned char *)sealed, bytes, size);
}

void connection_send(struct connection *connection, const void *bytes, size_t size)
{
    if (!stream_is_writable(&connection->stream))
        return;
    if (connection->keyed) {
        seal_into_stream(connection, bytes, size);
        stream_flush(&connection->stream);
    } else {
        frame_append(&connection->unsent, bytes, size);
    }
}

void connection_send_json(struct connection *connection, json_t *value)
{
    char *text = must(json_dumps(value, JSON_COMPACT));
    connection_send(connection, text, strlen(text));
    free(text);
    json_decref(value);
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->unsent.size + connection->stream.out.size;
}

static void introduce(struct connection *connection, const char *service)
{
    const struct endpoint *self = connection->endpoint;
    connection_send_json(connection,
                         json_pack("{s:s*, s:I, s:I, s:s}", "service", service, "id", self->id,
                                   "session", self->session, "name", self->name));
}

static void send_unsent(struct connection *connection)
{
    for (struct bytes record; frame_take(&connection->unsent, SIZE_MAX, &record) == FRAME_WHOLE;)
        seal_into_stream(connection, record.data, record.size);
    bytes_clear(&connection->unsent);
    stream_flush(&connection->stream);
}

static void take_verdict(struct connection *connection, enum hello_verdict verdict,
                         const struct hello *peer)
{
    switch (verdict) {
    case HELLO_GO_ON:
        connection->keyed = handshake_finish(&connection->handshake, peer, connection->dialled,
                                             &connection->secret);
        if (!connection->keyed)
            fail(connection, FAULT_NOT_RINGD, "its handshake is malformed");
        break;
    case HELLO_NO_COMMON_VERSION:
        fail(connection, FAULT_VERSION, "");
        error_set(&connection->reason,
                  "it speaks protocol version %u (back to %u), and this ringd %d (back to %d); "
                  "upgrade the older one",
                  peer->newest, peer->oldest, PROTOCOL_NEWEST, PROTOCOL_OLDEST);
        break;
    case HELLO_TOKEN_UNKNOWN:
        fail(
            connection, FAULT_TOKEN,
            "the token is unknown: only the daemon that gave it takes it, until that restarts; run "
            "\"ringctl invite\" again");
        break;
    case HELLO_TOKEN_USED:
        fail(connection, FAULT_TOKEN,
             "the token was already used; run \"ringctl invite\" for another");
        break;
    case HELLO_TOKEN_EXPIRED:
        fail(connection, FAULT_TOKEN, "the token has expired; run \"ringctl invite\" for another");
        break;
    default:
        fail(connection, FAULT_NONE, "it is not in a ring yet");
    }
    sodium_memzero(&connection->secret, sizeof connection->secret);
}

static uint64_t own_ring(const struct endpoint *endpoint)
{
    return endpoint->hooks.ring ? endpoint->hooks.ring(endpoint->hooks.context) : 0;
}

static void answer_hello(struct connection *connection, const struct hello *peer)
{
    const struct endpoint *endpoint = connection->endpoint;
    handshake_begin(&connection->handshake, own_ring(endpoint));
    enum hello_verdict verdict = HELLO_GO_ON;
    connection->token_id = peer->label;
    connection->secret = endpoint->key;
    if (!hello_shares_version(peer))
        verdict = HELLO_NO_COMMON_VERSION;
    else if (!endpoint->has_key || !endpoint->hooks.serve)
        verdict = HELLO_NO_KEY_YET;
    else if (peer->label != 0)
        verdict =
            endpoint->hooks.check_token(endpoint->hooks.context, peer->label, &connection->secret);
    connection->handshake.own.verdict = verdict;
    bytes_append(&connection->stream.out, &connection->handshake.own, sizeof(struct hello));
    take_verdict(connection, verdict, peer);
    if (connection->keyed)
        introduce(connection, NULL);
    stream_flush(&connection->stream);
}

static void read_hello(struct connection *connection)
{
    struct bytes *in = &connection->stream.in;
    if (!hello_plausible(in->data, in->size)) {
        fail(connection, FAULT_NOT_RINGD, "it does not speak ringd's protocol");
        return;
    }
    struct hello peer;
    if (in->size < sizeof peer)
        return;
    memcpy(&peer, in->data, sizeof peer);
    bytes_consume(in, sizeof peer);
    if (!connection->dialled) {
        answer_hello(connection, &peer);
        return;
    }
    connection->peer_ring = peer.label;
    take_verdict(connection, hello_shares_version(&peer) ? peer.verdict : HELLO_NO_COMMON_VERSION,
                 &peer);
    if (connection->keyed)
        send_unsent(connection);
}

static void serve(struct connection *connection, const char *service)
{
    const struct endpoint_hooks *hooks = &connection->endpoint->hooks;
    hooks->serve(hooks->context, connection, service);
    if (!connection->events) {
        connection->open = false;
        connection_end(connection, ECONNREFUSED);
    }
}

static void read_introduction(struct connection *connection, const unsigned char *bytes,
                              size_t size)
{
    json_t *introduction = json_loadb((const char *)bytes, size, 0, NULL);
    connection->peer_id = unsigned_at(introduction, "id");
    connection->peer_session = unsigned_at(introduction, "session");
    connection->open =
        connection->peer_id != 0 && text_copy(connection->peer_name, sizeof connection->peer_name,
                                              text_at(introduction, "name"));
    if (!connection->open)
        fail(connection, FAULT_NOT_RINGD, "its introduction is malformed");
    else if (!connection->dialled)
        serve(connection, text_at(introduction, "service"));
    else if (connection->events->opened)
        connection->events->opened(connection);
    json_decref(introduction);
}

static void fail_to_open(struct connection *connection)
{
    uint64_t ring = own_ring(connection->endpoint);
    if (connection->open)
        fail(connection, FAULT_NONE, "a record was tampered with");
    else if (!connection->dialled)
        fail(connection, FAULT_WRONG_KEY, "wrong key, or a replayed handshake");
    else if (ring != 0 && connection->peer_ring != 0 && connection->peer_ring != ring)
        fail(connection, FAULT_WRONG_KEY,
             "wrong key: it belongs to a different ring. " ADVICE_ON_OTHER_RING);
    else
        fail(connection, FAULT_WRONG_KEY,
             "wrong key, or a replayed handshake; run \"ringctl invite\" on a member, or copy a "
             "member's key file");
}

static void on_input(void *context)
{
    struct connection *connection = context;
    if (!connection->keyed)
        read_hello(connection);
    unsigned char *bytes;
    size_t size;
    while (connection->keyed &&
           stream_take_frame(&connection->stream,
                             RECORD_SEAL_BYTES +
                                 (connection->open ? CONNECTION_RECORD_MAX : INTRODUCTION_MAX),
                             &bytes, &size)) {
        if (!handshake_open(&connection->handshake, bytes, &size))
            fail_to_open(connection);
        else if (!connection->open)
            read_introduction(connection, bytes, size);
        else if (connection->events->record)
            connection->events->record(connection, bytes, size);
    }
}

static void on_drained(void *context)
{
    struct connection *connection = context;
    if (connection->open && connection->events->drained)
        connection->events->drained(connection);
}

static void log_refusal(const struct connection *connection)
{
    char host[ADDRESS_TEXT_SIZE];
    address_format_host(&connection->remote, host, sizeof host);
    log_sparingly(connection->fault == FAULT_NONE ? LOG_DEBUG : LOG_WARNING,
                  "refused a connection from %s: %s", host, connection->reason.text);
}

static void on_closed(void *context, int error)
{
    struct connection *connection = context;
    if (connection->reason.text[0] == '\0') {
        if (!connection->keyed &&
            (error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH))
            connection->fault = FAULT_UNREACHABLE;
        error_set(&connection->reason, "%s",
                  error != 0 ? strerror(error) : "it closed the connection");
    }
    TAILQ_REMOVE(&connection->endpoint->connections, connection, in_endpoint);
    if (!connection->events)
        log_refusal(connection);
    else if (connection->events->closed)
        connection->events->closed(connection);
    bytes_clear(&connection->unsent);
    sodium_memzero(connection, sizeof *connection);
    free(connection);
}

struct connection *connection_accept(struct endpoint *endpoint, int fd,
                                     const struct address *remote)
{
    static const struct stream_events events = { on_input, on_drained, on_closed };
    struct connection *connection = must(calloc(1, sizeof *connection));
    connection->endpoint = endpoint;
    connection->remote = *remote;
    connection->deadline_ms = clock_now_ms() + MAX(HANDSHAKE_MS, 2 * endpoint->failure_ms);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    stream_open(&connection->stream, endpoint->loop, fd, PRIORITY_OTHERS, &events, connection);
    shortage_note(connection->stream.error);
    TAILQ_INSERT_TAIL(&endpoint->connections, connection, in_endpoint);
    return connection;
}

void connection_adopt(struct connection *connection, const struct connection_events *events,
                      void *owner)
{
    connection->events = events;
    connection->owner = owner;
}

struct connection *connection_dial(struct endpoint *endpoint, const struct address *address,
                                   const char *service, const struct token *token,
                                   const struct connection_events *events, void *owner)
{
    int fd = address_dial(address, address_is_any(&endpoint->bound) ? NULL : &endpoint->bound);
    struct connection *connection = connection_accept(endpoint, fd < 0 ? -errno : fd, address);
    connection->dialled = true;
    connection_adopt(connection, events, owner);
    connection->secret = token ? token->secret : endpoint->key;
    handshake_begin(&connection->handshake, token ? token->id : 0);
    introduce(connection, service);
    stream_write(&connection->stream, &connection->handshake.own, sizeof(struct hello));
    return connection;
}

void connection_end(struct connection *connection, int error)
{
    stream_end(&connection->stream, error);
}

void connection_destroy(struct connection *connection)
{
    stream_abandon(&connection->stream);
    on_closed(connection, ECONNABORTED);
}

void endpoint_open(struct endpoint *endpoint, sd_event *loop, const struct node_record *self,
                   uint64_t failure_ms)
{
    endpoint->loop = loop;
    endpoint->id = self->id;
    endpoint->session = self->session;
    text_copy(endpoint->name, sizeof endpoint->name, self->name);
    endpoint->failure_ms = failure_ms;
    TAILQ_INIT(&endpoint->connections);
}

void endpoint_close(struct endpoint *endpoint)
{
    struct connection *connection = TAILQ_FIRST(&endpoint->connections);
    for (struct connection *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, in_endpoint);
        connection_destroy(connection);
    }
    sodium_memzero(&endpoint->key, sizeof endpoint->key);
}

void endpoint_drop_stranded(struct endpoint *endpoint)
{
    struct address judged = { 0 };
    bool present = false;
    struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint) {
        struct address own;
        char interface[IF_NAMESIZE];
        if (!address_of_socket(&own, connection->stream.fd))
            continue;
        if (!address_same_host(&own, &judged))
            present = address_interface(&own, interface);
        judged = own;
        if (!present)
            connection_end(connection, ENETRESET);
    }
}

void endpoint_tick(struct endpoint *endpoint, uint64_t now_ms)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint) {
        bool unanswered = connection->answer_by_ms != 0 && now_ms >= connection->answer_by_ms;
        if ((!connection->open && now_ms >= connection->deadline_ms) ||
            (!connection->keyed && unanswered))
            connection_end(connection, ETIMEDOUT);
    }
}

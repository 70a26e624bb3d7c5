/* An authenticated, encrypted connection between two daemons. */
#include "daemon/net/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sodium.h>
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
    static struct bytes frame; /* kept, so that sending allocates nothing */
    if (!connection->tls) {
        legacy_seal(&connection->legacy, &connection->stream.out, bytes, size);
        return;
    }
    frame_append(&frame, bytes, size);
    if (!tls_send(connection->tls, frame.data, frame.size))
        fail(connection, FAULT_NONE, tls_failure(connection->tls));
    bytes_consume(&frame, frame.size);
}

void connection_send(struct connection *connection, const void *bytes, size_t size)
{
    if (!stream_is_writable(&connection->stream))
        return;
    if (connection->stage == STAGE_KEYED) {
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

bool connection_has_old_key(const struct connection *connection)
{
    const struct endpoint *endpoint = connection->endpoint;
    return connection->key_id != 0 && connection->key_id != endpoint->key.id &&
           connection->key_id != endpoint->next_key.id;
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

static void become_keyed(struct connection *connection)
{
    connection->stage = STAGE_KEYED;
    for (struct bytes record; frame_take(&connection->unsent, SIZE_MAX, &record) == FRAME_WHOLE;)
        seal_into_stream(connection, record.data, record.size);
    bytes_clear(&connection->unsent);
}

static uint64_t own_ring(const struct endpoint *endpoint)
{
    return endpoint->hooks.ring ? endpoint->hooks.ring(endpoint->hooks.context) : 0;
}

static void fail_for_key(struct connection *connection)
{
    uint64_t ring = own_ring(connection->endpoint), since = connection->endpoint->key_since;
    const struct hello *peer = &connection->hellos.listener;
    uint64_t peer_since = connection->tls ? peer->key_since : 0;
    struct error *reason = &connection->reason;
    fail(connection, FAULT_WRONG_KEY, "wrong key");
    if (!connection->dialled)
        return;
    if (ring != 0 && peer->label != 0 && peer->label != ring)
        error_append(reason, ": it belongs to a different ring. " ADVICE_ON_OTHER_RING);
    else if (peer_since != since && peer->label != 0)
        error_append(reason,
                     ": the ring's key was replaced in view %ju, without %s. Run \"ringctl "
                     "invite\" on a member, and start ringd %s with the line that it prints",
                     (uintmax_t)MAX(since, peer_since), peer_since > since ? "this node" : "it",
                     peer_since > since ? "here" : "there");
    else
        error_append(reason, "; run \"ringctl invite\" on a member, or copy a member's key file");
}

static void fail_for_tampering(struct connection *connection)
{
    if (connection->open)
        fail(connection, FAULT_NONE, "a record was tampered with");
    else
        fail(connection, FAULT_WRONG_KEY, "an altered or replayed handshake");
}

static void follow_tls(struct connection *connection, enum tls_state state)
{
    if (state == TLS_WRONG_KEY) {
        fail_for_key(connection);
    } else if (state == TLS_TAMPERED) {
        fail_for_tampering(connection);
    } else if (state == TLS_MALFORMED) {
        fail(connection, connection->open ? FAULT_NONE : FAULT_NOT_RINGD, "its TLS is malformed");
        error_append(&connection->reason, ": %s", tls_failure(connection->tls));
    } else if (state == TLS_READY && connection->stage == STAGE_HANDSHAKE) {
        become_keyed(connection);
    }
}

static void fail_for_version(struct connection *connection)
{
    const struct hellos *hellos = &connection->hellos;
    struct levels own = (connection->dialled ? hellos->dialler : hellos->listener).speaks;
    struct levels peer = (connection->dialled ? hellos->listener : hellos->dialler).speaks;
    bool for_setting = peer.newest >= PROTOCOL_OLDEST && peer.newest < own.oldest;
    fail(connection, FAULT_VERSION, "");
    error_set(&connection->reason,
              "it speaks protocol version %u (back to %u), and this ringd %u (back to %u%s); "
              "upgrade the older one",
              peer.newest, peer.oldest, own.newest, own.oldest,
              for_setting ? ", since require_tls is set" : "");
}

static void fail_for_verdict(struct connection *connection, enum hello_verdict verdict)
{
    switch (verdict) {
    case HELLO_NO_COMMON_VERSION:
        fail_for_version(connection);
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
}

static void begin_handshake(struct connection *connection)
{
    const struct hellos *hellos = &connection->hellos;
    struct stream *stream = &connection->stream;
    uint16_t level = hellos_level(hellos);
    connection->stage = STAGE_HANDSHAKE;
    if (level == 0 || hellos->listener.verdict != HELLO_GO_ON)
        fail_for_verdict(connection,
                         level == 0 ? HELLO_NO_COMMON_VERSION : hellos->listener.verdict);
    else if (level >= TLS_PROTOCOL)
        connection->tls =
            tls_create(connection->dialled, hellos, &connection->secret, &stream->in, &stream->out);
    else if (legacy_agree(&connection->legacy, hellos, connection->dialled, &connection->secret))
        become_keyed(connection);
    else
        fail(connection, FAULT_NOT_RINGD, "its handshake is malformed");
    sodium_memzero(&connection->secret, sizeof connection->secret);
}

static struct hello own_hello(const struct endpoint *endpoint, uint64_t label)
{
    return hello_make(endpoint->require_tls ? TLS_PROTOCOL : PROTOCOL_OLDEST, label);
}

static void use_key(struct connection *connection, const struct ring_key *key)
{
    connection->key_id = key->id;
    connection->secret = key->secret;
}

/* A node names a key only once the ring has decided on it, so of two keys the later is used. */
static void follow_peers_key(struct connection *connection, uint32_t hint)
{
    const struct endpoint *endpoint = connection->endpoint;
    if (connection->key_id == 0 || hellos_level(&connection->hellos) < TLS_PROTOCOL)
        return;
    if (hint == (uint32_t)endpoint->key.id)
        use_key(connection, &endpoint->key);
    else if (hint == (uint32_t)endpoint->next_key.id && endpoint->next_key.id != 0)
        use_key(connection, &endpoint->next_key);
}

static void answer_hello(struct connection *connection)
{
    const struct endpoint *endpoint = connection->endpoint;
    struct hello *own = &connection->hellos.listener;
    *own = own_hello(endpoint, own_ring(endpoint));
    connection->token_id = connection->hellos.dialler.label;
    if (connection->token_id == 0)
        use_key(connection, &endpoint->key);
    uint16_t level = hellos_level(&connection->hellos);
    if (level == 0)
        own->verdict = HELLO_NO_COMMON_VERSION;
    else if (!endpoint->has_key || !endpoint->hooks.serve)
        own->verdict = HELLO_NO_KEY_YET;
    else if (connection->token_id != 0)
        own->verdict = endpoint->hooks.check_token(endpoint->hooks.context, connection->token_id,
                                                   &connection->secret);
    if (level < TLS_PROTOCOL) {
        legacy_offer(&connection->legacy, own);
    } else {
        own->key_id = endpoint->key.id;
        own->key_since = endpoint->key_since;
    }
    bytes_append(&connection->stream.out, own, sizeof *own);
    introduce(connection, NULL);
}

static void read_hello(struct connection *connection)
{
    struct bytes *in = &connection->stream.in;
    struct hellos *hellos = &connection->hellos;
    struct hello *peer = connection->dialled ? &hellos->listener : &hellos->dialler;
    if (!hello_plausible(in->data, in->size)) {
        fail(connection, FAULT_NOT_RINGD, "it does not speak ringd's protocol");
        return;
    }
    if (in->size < sizeof *peer)
        return;
    memcpy(peer, in->data, sizeof *peer);
    bytes_consume(in, sizeof *peer);
    if (connection->dialled)
        connection->peer_ring = peer->label;
    else
        answer_hello(connection);
    follow_peers_key(connection, connection->dialled ? (uint32_t)peer->key_id : peer->key_hint);
    begin_handshake(connection);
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

static void read_introduction(struct connection *connection, const struct bytes *record)
{
    json_t *introduction = json_loadb(record->data, record->size, 0, NULL);
    connection->peer_id = unsigned_at(introduction, "id");
    connection->peer_session = unsigned_at(introduction, "session");
    connection->open =
        connection->peer_id != 0 && text_copy(connection->peer_name, sizeof connection->peer_name,
                                              text_at(introduction, "name"));
    const struct endpoint *endpoint = connection->endpoint;
    if (connection->key_id != 0 && connection->key_id == endpoint->next_key.id)
        endpoint->hooks.next_key_proved(endpoint->hooks.context);
    if (connection->open && !connection->tls)
        log_sparingly(LOG_NOTICE, "%s has an earlier release, so its connections are not TLS",
                      connection->peer_name);
    if (!connection->open)
        fail(connection, FAULT_NOT_RINGD, "its introduction is malformed");
    else if (!connection->dialled)
        serve(connection, text_at(introduction, "service"));
    else if (connection->events->opened)
        connection->events->opened(connection);
    json_decref(introduction);
}

/* The record lasts until the event ends. */
static bool take_record(struct connection *connection, struct bytes *record)
{
    size_t most = connection->open ? CONNECTION_RECORD_MAX : INTRODUCTION_MAX;
    enum frame_state state =
        connection->tls ? frame_take(&connection->plain, most, record)
                        : frame_take(&connection->stream.in, most + LEGACY_SEAL_BYTES, record);
    if (state == FRAME_TOO_LARGE)
        connection_end(connection, EMSGSIZE);
    if (state != FRAME_WHOLE)
        return false;
    if (connection->tls || legacy_unseal(&connection->legacy, record))
        return true;
    if (connection->open)
        fail_for_tampering(connection);
    else
        fail_for_key(connection);
    return false;
}

static void read_records(struct connection *connection)
{
    /* What came before a fault is as good as if it had come alone. */
    enum tls_state state =
        connection->tls ? tls_receive(connection->tls, &connection->plain) : TLS_READY;
    for (struct bytes record; !connection->stream.ending && take_record(connection, &record);) {
        if (!connection->open)
            read_introduction(connection, &record);
        else if (connection->events->record)
            connection->events->record(connection, (unsigned char *)record.data, record.size);
    }
    if (connection->plain.size == 0)
        bytes_clear(&connection->plain);
    follow_tls(connection, state);
}

static void on_input(void *context)
{
    struct connection *connection = context;
    if (connection->stage != STAGE_KEYED) {
        if (connection->stage == STAGE_HELLO)
            read_hello(connection);
        if (connection->tls)
            follow_tls(connection, tls_shake(connection->tls));
        stream_flush(&connection->stream);
    }
    if (connection->stage == STAGE_KEYED)
        read_records(connection);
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
        if (connection->stage == STAGE_HELLO &&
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
    tls_destroy(connection->tls);
    bytes_clear(&connection->unsent);
    bytes_clear(&connection->plain);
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
    if (token)
        connection->secret = token->secret;
    else
        use_key(connection, &endpoint->key);
    struct hello *own = &connection->hellos.dialler;
    *own = own_hello(endpoint, token ? token->id : 0);
    own->key_hint = (uint32_t)connection->key_id;
    legacy_offer(&connection->legacy, own);
    introduce(connection, service);
    stream_write(&connection->stream, own, sizeof *own);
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
    sodium_memzero(&endpoint->next_key, sizeof endpoint->next_key);
}

bool endpoint_admits_by_old_key(const struct endpoint *endpoint)
{
    const struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint) {
        if (!connection->events && connection_has_old_key(connection))
            return true;
    }
    return false;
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
            (connection->stage == STAGE_HELLO && unanswered))
            connection_end(connection, ETIMEDOUT);
    }
}

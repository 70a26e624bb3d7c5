/* The control port, over a socket pair: any bytes from a stranger; or, from a holder of the key,
 * any records, one a line, in TLS or as an earlier release sends them. Nothing answers them, so
 * nobody is dialled. */
#include <sodium.h>
#include <unistd.h>

#include "daemon/cluster/peers.h"
#include "daemon/log.h"
#include "fuzz/fuzz.h"
#include "lib/base/frame.h"

static struct endpoint endpoint;
static struct peers peers;

static void run_loop(void)
{
    while (sd_event_run(endpoint.loop, 0) > 0)
        continue;
}

static void say(int fd, const void *bytes, size_t size)
{
    send(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    run_loop();
}

static void play_stranger(int fd, struct input input)
{
    while (input.size > 0) {
        struct input piece = input_piece(&input);
        say(fd, piece.data, piece.size);
        const struct connection *connection = TAILQ_FIRST(&endpoint.connections);
        assert(!connection || !connection->open);
    }
}

static void hear_answer(int fd, struct bytes *in)
{
    ssize_t size = recv(fd, bytes_reserve(in, KIB), KIB, 0);
    assert(size > 0);
    in->size += (size_t)size;
}

static void say_all(int fd, struct bytes *out)
{
    say(fd, out->data, out->size);
    bytes_clear(out);
}

static void play_member(int fd, struct input input, uint16_t level)
{
    struct bytes in = { 0 }, out = { 0 };
    struct hellos hellos = { .dialler = hello_make(PROTOCOL_OLDEST, 0) };
    struct legacy_session legacy = { 0 };
    hellos.dialler.speaks.newest = level;
    legacy_offer(&legacy, &hellos.dialler);
    say(fd, &hellos.dialler, sizeof hellos.dialler);
    bool keyed = recv(fd, &hellos.listener, sizeof hellos.listener, 0) == sizeof hellos.listener;
    struct tls *tls =
        level >= TLS_PROTOCOL ? tls_create(true, &hellos, &endpoint.key.secret, &in, &out) : NULL;
    if (tls) {
        tls_shake(tls);
        say_all(fd, &out);
        hear_answer(fd, &in);
    }
    keyed &= tls ? tls_shake(tls) == TLS_READY
                 : legacy_agree(&legacy, &hellos, true, &endpoint.key.secret);
    assert(keyed);
    while (input.size > 0) {
        struct input line = input_line(&input);
        struct bytes frame = { 0 };
        frame_append(&frame, line.data, line.size);
        if (tls)
            tls_send(tls, frame.data, frame.size);
        else
            legacy_seal(&legacy, &out, line.data, line.size);
        say_all(fd, &out);
        bytes_clear(&frame);
    }
    tls_destroy(tls);
    bytes_clear(&in);
    bytes_clear(&out);
}

static enum hello_verdict refuse_token(void *context, uint64_t token_id, struct secret *secret)
{
    (void)context;
    (void)secret;
    assert(token_id != 0);
    return HELLO_TOKEN_UNKNOWN;
}

static void serve(void *context, struct connection *connection, const char *service)
{
    if (strcmp(service, PEERS_SERVICE) == 0)
        peers_serve(context, connection);
}

static void hear(void *context, uint64_t from, json_t *message)
{
    (void)message;
    assert(peers_name(context, from) != NULL);
}

static void lose(void *context, uint64_t id, bool certain)
{
    (void)certain;
    assert(!peers_in_touch(context, id));
}

static void set_up(void)
{
    static const struct membership membership;
    sd_event *loop = NULL;
    struct error error;
    bool ready = sodium_init() >= 0 && tls_init(&error) == 0 && sd_event_new(&loop) >= 0;
    assert(ready);
    log_set_level(LOG_EMERG);
    endpoint_open(&endpoint, loop, &(struct node_record){ .id = 1, .session = 1, .name = "a" }, 0);
    endpoint.hooks = (struct endpoint_hooks){ &peers, NULL, refuse_token, serve, NULL };
    peers = (struct peers){ .endpoint = &endpoint,
                            .membership = &membership,
                            .hooks = { &peers, hear, lose } };
    endpoint.has_key = true;
    struct secret key;
    randombytes_buf(&key, sizeof key);
    endpoint.key = key_identify(&key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!endpoint.loop)
        set_up();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        abort();
    connection_accept(&endpoint, ends[0], &(struct address){ .v4.sin_family = AF_INET });
    struct input input = { data, size };
    uint8_t role = input_byte(&input);
    if (role == 'K' || role == 'L')
        play_member(ends[1], input, role == 'K' ? TLS_PROTOCOL : PROTOCOL_OLDEST);
    else
        play_stranger(ends[1], input);
    close(ends[1]);
    run_loop();
    assert(TAILQ_EMPTY(&endpoint.connections) && peers.count == 0);
    return 0;
}

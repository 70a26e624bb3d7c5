/* The control port, over a socket pair: any bytes from a stranger; or, from a holder of the key,
 * any records, one a line. Nothing answers them, so nobody is dialled. */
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

static void play_member(int fd, struct input input)
{
    struct handshake handshake;
    struct hello answer;
    handshake_begin(&handshake, 0);
    say(fd, &handshake.own, sizeof handshake.own);
    bool keyed = recv(fd, &answer, sizeof answer, 0) == sizeof answer &&
                 handshake_finish(&handshake, &answer, true, &endpoint.key);
    assert(keyed);
    while (input.size > 0) {
        struct input line = input_line(&input);
        struct bytes frame = { 0 };
        char *sealed = frame_reserve(&frame, line.size + RECORD_SEAL_BYTES);
        handshake_seal(&handshake, (unsigned char *)sealed, line.data, line.size);
        say(fd, frame.data, frame.size);
        bytes_clear(&frame);
    }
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
    bool ready = sodium_init() >= 0 && sd_event_new(&loop) >= 0;
    assert(ready);
    log_set_level(LOG_EMERG);
    endpoint_open(&endpoint, loop, &(struct node_record){ .id = 1, .session = 1, .name = "a" }, 0);
    endpoint.hooks = (struct endpoint_hooks){ &peers, NULL, refuse_token, serve };
    peers = (struct peers){ .endpoint = &endpoint,
                            .membership = &membership,
                            .hooks = { &peers, hear, lose } };
    endpoint.has_key = true;
    randombytes_buf(&endpoint.key, sizeof endpoint.key);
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
    if (input_byte(&input) == 'K')
        play_member(ends[1], input);
    else
        play_stranger(ends[1], input);
    close(ends[1]);
    run_loop();
    assert(TAILQ_EMPTY(&endpoint.connections) && peers.count == 0);
    return 0;
}

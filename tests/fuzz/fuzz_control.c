/* The control port, over a socket pair: any bytes from a stranger; or, from a holder of the key,
 * any records, one a line. The node has not started, so it dials nobody. */
#include <unistd.h>

#include "daemon/supervisor/node.h"
#include "fuzz/fuzz.h"

static struct node node;

static void run_loop(void)
{
    while (sd_event_run(node.loop, 0) > 0)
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
        const struct channel *channel = TAILQ_FIRST(&node.control.channels);
        assert(!channel || !channel->open);
    }
}

static void play_member(int fd, struct input input)
{
    struct handshake handshake;
    struct hello answer;
    handshake_begin(&handshake, 0);
    say(fd, &handshake.own, sizeof handshake.own);
    bool keyed = recv(fd, &answer, sizeof answer, 0) == sizeof answer &&
                 handshake_finish(&handshake, &answer, true, &node.key);
    assert(keyed);
    while (input.size > 0) {
        struct input line = input_line(&input);
        uint32_t length = (uint32_t)(line.size + RECORD_SEAL_BYTES);
        unsigned char *frame = malloc(sizeof length + length);
        memcpy(frame, &length, sizeof length);
        handshake_seal(&handshake, frame + sizeof length, line.data, line.size);
        say(fd, frame, sizeof length + length);
        free(frame);
    }
}

static void set_up(void)
{
    bool ready = sodium_init() >= 0 && sd_event_new(&node.loop) >= 0;
    assert(ready);
    log_set_level(LOG_EMERG);
    TAILQ_INIT(&node.control.channels);
    node.self = (struct node_record){ .id = 1, .session = 1, .name = "a" };
    node.has_key = true;
    randombytes_buf(&node.key, sizeof node.key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!node.loop)
        set_up();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        abort();
    channel_accept(&node, ends[0], &(struct address){ .v4.sin_family = AF_INET });
    struct input input = { data, size };
    if (input_byte(&input) == 'K')
        play_member(ends[1], input);
    else
        play_stranger(ends[1], input);
    close(ends[1]);
    run_loop();
    assert(TAILQ_EMPTY(&node.control.channels) && node.peer_count == 0);
    return 0;
}

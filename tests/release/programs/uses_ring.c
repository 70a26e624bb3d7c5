/* Calls all of release 0.1.0's libring, at node b of the ring a, b, c.
 *
 *     uses_ring SOCKET_OF_C ADDRESS_OF_C */
#include <poll.h>
#include <ring.h>
#include <string.h>

#include "expect.h"

enum {
    WAIT_MS = 20000,
};

static uint64_t check_members(struct ring_client *client, const char *address_of_c)
{
    struct ring_members *ring;
    EXPECT(ring_members_get(client, WAIT_MS, &ring) == 0);
    EXPECT(ring->quorate && ring->rank == 1 && ring->left == 0 && ring->right == 2);
    EXPECT(ring->count == 3 && ring->view >= 3);
    for (int i = 0; i < 3; i++) {
        const struct ring_member *member = &ring->members[i];
        EXPECT(member->rank == i && member->name[0] == 'a' + i && strchr(member->version, '.'));
    }
    EXPECT(strcmp(ring->members[2].address, address_of_c) == 0);
    uint64_t view = ring->view;
    ring_members_destroy(ring);
    return view;
}

static const struct ring_event *next(struct ring_client *client, enum ring_event_kind kind)
{
    const struct ring_event *event;
    EXPECT(ring_receive(client, WAIT_MS, &event) == 0);
    EXPECT(event->kind == kind);
    return event;
}

/* Returns its place in the order. */
static uint64_t expect_message(struct ring_client *client, char type, const char *channel,
                               const void *data, size_t size)
{
    const struct ring_event *event = next(client, RING_EVENT_MESSAGE);
    EXPECT(event->type == type && event->from == 1 && strcmp(event->channel, channel) == 0);
    EXPECT(event->size == size && memcmp(event->data, data, size) == 0);
    return event->seq;
}

static void check_sends(struct ring_client *sender, struct ring_client *receiver)
{
    const struct ring_event *event;
    EXPECT(ring_receive(receiver, 0, &event) == RING_ETIMEOUT);
    struct pollfd readable = { .fd = ring_fd(receiver), .events = POLLIN };
    EXPECT(ring_send(sender, RING_ALL, NULL, "all", 3, RING_FOREVER) == 0);
    EXPECT(readable.fd >= 0 && poll(&readable, 1, WAIT_MS) == 1);
    uint64_t first = expect_message(receiver, 'A', "default", "all", 3);

    EXPECT(ring_send(sender, RING_LEFT, "side", "for a", 5, WAIT_MS) == 0);
    EXPECT(ring_send(sender, RING_RIGHT, "side", "for c", 5, WAIT_MS) == 0);
    expect_message(receiver, 'B', "side", "for c", 5);
    EXPECT(ring_send(sender, RING_ALL, "kept", "a\0b", 3, WAIT_MS) == 0);
    EXPECT(expect_message(receiver, 'A', "kept", "a\0b", 3) > first);
}

static void check_posts(struct ring_client *sender, struct ring_client *receiver)
{
    struct ring_tally tally;
    EXPECT(ring_post(sender, 2, NULL, "1", 1, WAIT_MS) == 0);
    EXPECT(ring_post(sender, 2, NULL, "2", 1, WAIT_MS) == 0);
    EXPECT(ring_post(sender, 99, NULL, "3", 1, WAIT_MS) == 0);
    EXPECT(ring_flush(sender, WAIT_MS, &tally) == RING_EREFUSED);
    EXPECT(tally.confirmed == 2 && tally.refused == 1 && tally.unknown == 0);
    EXPECT(tally.first_failed == 3);
    expect_message(receiver, 'B', "default", "1", 1);
    expect_message(receiver, 'B', "default", "2", 1);
    EXPECT(ring_flush(sender, WAIT_MS, NULL) == 0);
}

static void check_limits(struct ring_client *sender, struct ring_client *receiver)
{
    static char largest[RING_MESSAGE_MAX];
    char channel[RING_CHANNEL_MAX + 1] = "";
    memset(channel, 'c', RING_CHANNEL_MAX);
    largest[RING_MESSAGE_MAX - 1] = 'z';
    EXPECT(ring_send(sender, 2, channel, largest, sizeof largest, WAIT_MS) == 0);
    expect_message(receiver, 'B', channel, largest, sizeof largest);
    EXPECT(ring_send(sender, RING_ALL, "no spaces", "", 0, WAIT_MS) == RING_EINVAL);
}

static void check_errors(void)
{
    struct ring_client *client;
    EXPECT(ring_connect("missing.sock", &client) == RING_ENODAEMON && client == NULL);
    EXPECT(strstr(ring_error_text(), "missing.sock"));
    for (int code = RING_EFAILED; code <= RING_EINVAL; code++)
        EXPECT(strcmp(ring_strerror(code), ring_strerror(-1000)) != 0);
    ring_close(NULL);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);
    struct ring_client *sender, *receiver, *latecomer;
    EXPECT(ring_connect(NULL, &sender) == 0);
    EXPECT(ring_connect(argv[1], &receiver) == 0);
    uint64_t view = check_members(sender, argv[2]);

    EXPECT(ring_subscribe(receiver, NULL, 0) == 0);
    const struct ring_event *event = next(receiver, RING_EVENT_VIEW);
    EXPECT(event->view == view && event->rank_count == 3 && event->ranks[2] == 2);
    check_sends(sender, receiver);
    check_posts(sender, receiver);
    check_limits(sender, receiver);

    EXPECT(ring_connect(argv[1], &latecomer) == 0);
    EXPECT(ring_subscribe(latecomer, "kept", RING_REPLAY) == 0);
    next(latecomer, RING_EVENT_VIEW);
    expect_message(latecomer, 'A', "kept", "a\0b", 3);
    check_errors();
    ring_close(latecomer);
    ring_close(receiver);
    ring_close(sender);
    puts("libring works");
    return 0;
}

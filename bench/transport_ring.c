/* The load generator's transport over libring: one library call for each message. */
#include <err.h>

#include "lib/ring/ring.h"
#include "transport.h"

enum {
    PATIENCE_MS = 60000,
    RECEIVE_BURST = 4096, /* then the caller gets its turn to send */
};

static struct ring_client *client;
static const char *channel_name;

static void check(int result)
{
    if (result != 0)
        errx(1, "%s", ring_error_text());
}

void transport_open(const char *channel)
{
    channel_name = channel;
    check(ring_connect(NULL, &client));
    check(ring_subscribe(client, channel, 0));
    transport_receive(PATIENCE_MS); /* the current view */
}

bool transport_send(int to, const void *data, size_t size)
{
    int result =
        ring_post(client, to == TRANSPORT_ALL ? RING_ALL : to, channel_name, data, size, 0);
    if (result == RING_ETIMEOUT)
        return false;
    check(result);
    return true;
}

void transport_receive(int timeout_ms)
{
    for (int i = 0; i < RECEIVE_BURST; i++) {
        const struct ring_event *event = NULL;
        int result = ring_receive(client, i == 0 ? timeout_ms : 0, &event);
        if (result == RING_ETIMEOUT)
            return;
        check(result);
        if (event->kind == RING_EVENT_MESSAGE)
            load_on_message(event->data, event->size);
        else if (event->kind == RING_EVENT_VIEW)
            load_on_members(event->rank_count);
        else
            errx(1, "this node dropped out of the ring");
    }
}

void transport_close(void)
{
    check(ring_flush(client, PATIENCE_MS, NULL));
    ring_close(client);
}

/* Subscribing and receiving. */
#include <stdlib.h>

#include "lib/base/object.h"
#include "lib/ring/client.h"

enum {
    SUBSCRIBE_TIMEOUT_MS = 10000,
};

/* A node that has never been admitted has no view; the one that admits it will be the first. */
static int prepare_opening_view(struct ring_client *client, const json_t *reply)
{
    const json_t *ranks = json_object_get(reply, "ranks");
    size_t count = json_array_size(ranks);
    if (count == 0)
        return 0;
    client->opening_ranks = calloc(count, sizeof(int));
    if (!client->opening_ranks)
        return RING_ENOMEM;
    for (size_t i = 0; i < count; i++)
        client->opening_ranks[i] = (int)json_integer_value(json_array_get(ranks, i));
    client->event = (struct ring_event){
        .kind = RING_EVENT_VIEW,
        .view = unsigned_at(reply, "view"),
        .ranks = client->opening_ranks,
        .rank_count = count,
    };
    client->opening_view_due = true;
    return 0;
}

int ring_subscribe(struct ring_client *client, const char *channel, unsigned flags)
{
    if (client->subscribed || (flags & ~(unsigned)RING_REPLAY) != 0)
        return ring_fail(RING_EINVAL, "a client subscribes once, with no flag but RING_REPLAY");
    int result = channel ? ring_check_channel(channel) : 0;
    if (result == 0)
        result = ring_attach(client, channel);
    uint32_t interest = channel ? channel_mask(channel) : CHANNEL_MASK_USERS;
    json_t *reply = NULL;
    if (result == 0)
        result = ring_request(client,
                              REQUEST(REQUEST_SUBSCRIBE, .interest = interest, .channel = channel,
                                      .replay = flags & RING_REPLAY),
                              SUBSCRIBE_TIMEOUT_MS, &reply);
    if (result != 0)
        return result;

    uint64_t live_from = unsigned_at(reply, "live_from");
    result = reader_open(&client->reader, &client->attachment->store,
                         client->attachment->slot_memory, interest, channel, live_from);
    if (result == 0)
        result = prepare_opening_view(client, reply);
    json_decref(reply);
    if (result != 0) {
        reader_close(&client->reader);
        return ring_fail(result, NULL);
    }
    client->subscribed = true;
    return 0;
}

static int try_receive(struct ring_client *client, void *context)
{
    (void)context;
    if (ring_is_dropped(client))
        return RING_ECLOSED;
    return reader_next(&client->reader, &client->event);
}

int ring_receive(struct ring_client *client, int timeout_ms, const struct ring_event **event)
{
    *event = NULL;
    if (!client->subscribed)
        return ring_fail(RING_EINVAL, "call ring_subscribe() before ring_receive()");
    int result = client->opening_view_due && !ring_is_dropped(client)
                     ? 0
                     : ring_await(client, WAKE_ON_EVENT, timeout_ms, try_receive, NULL);
    if (result != 0)
        return ring_fail(result, NULL);
    client->opening_view_due = false;
    *event = &client->event;
    return 0;
}

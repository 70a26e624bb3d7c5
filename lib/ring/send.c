/* Sending: one message at a time, or pipelined. */
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/ring/client.h"

struct posting {
    int to;
    const char *channel;
    const void *data;
    size_t size;
};

static int code_of(enum outcome outcome)
{
    if (outcome == OUTCOME_CONFIRMED)
        return 0;
    return ring_fail(outcome == OUTCOME_REFUSED ? RING_EREFUSED : RING_EUNKNOWN, NULL);
}

static int try_post(struct ring_client *client, void *context)
{
    const struct posting *posting = context;
    struct attachment *attachment = client->attachment;
    struct sender *sender = &attachment->sender;
    if (client->closed || ring_is_dropped(client))
        return RING_ECLOSED;
    if (!attachment->store.header->accepting)
        return ring_daemon_gone(client) ? RING_ECLOSED : RING_EREFUSED;
    uint64_t before = sender->posted;
    bool posted = sender_post(sender, posting->to, posting->channel, posting->data, posting->size);
    if (sender->posted != before && sender_must_ring(sender))
        eventfd_write(attachment->doorbell, 1);
    return posted ? 0 : RING_ETIMEOUT;
}

int ring_post(struct ring_client *client, int to, const char *channel, const void *data,
              size_t size, int timeout_ms)
{
    if (size > RING_MESSAGE_MAX)
        return ring_fail(RING_EINVAL, "the message has %zu bytes, and the most is %zu; split it",
                         size, RING_MESSAGE_MAX);
    if (to < RING_RIGHT || (size > 0 && !data))
        return ring_fail(RING_EINVAL, "a message needs data, and RING_ALL, RING_LEFT, RING_RIGHT "
                                      "or a rank as its target");
    int result = channel ? ring_check_channel(channel) : 0;
    if (result == 0)
        result = ring_attach(client, channel);
    if (result != 0)
        return result;
    struct posting posting = { to, channel ? channel : "default", data, size };
    result = ring_await(client, WAKE_ON_OUTCOME, timeout_ms, try_post, &posting);
    if (result == RING_EREFUSED)
        return ring_fail(result, "refused: this node is not in a working ring; \"ringctl status\" "
                                 "says why");
    return result == 0 ? 0 : ring_fail(result, NULL);
}

static int try_settle(struct ring_client *client, void *context)
{
    (void)context;
    struct sender *sender = &client->attachment->sender;
    return client->closed || ring_is_dropped(client) || sender->slot->settled == sender->posted
               ? 0
               : RING_ETIMEOUT;
}

int ring_flush(struct ring_client *client, int timeout_ms, struct ring_tally *tally)
{
    if (tally)
        *tally = (struct ring_tally){ 0 };
    if (!client->attachment)
        return 0;
    struct sender *sender = &client->attachment->sender;
    int result = ring_await(client, WAKE_ON_OUTCOME, timeout_ms, try_settle, NULL);
    sender_reap(sender, sender->posted, result == 0);
    if (tally)
        *tally = sender->tally;
    if (result != 0)
        return ring_fail(result, NULL);
    result = sender->tally.first_failed != 0 ? code_of(sender->first_failure) : 0;
    sender->tally = (struct ring_tally){ 0 };
    return ring_is_dropped(client) ? ring_fail(RING_ECLOSED, NULL) : result;
}

int ring_send(struct ring_client *client, int to, const char *channel, const void *data,
              size_t size, int timeout_ms)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    int result = ring_post(client, to, channel, data, size, timeout_ms);
    if (result != 0)
        return result;
    result = ring_await(client, WAKE_ON_OUTCOME, clock_left_ms(deadline_ms), try_settle, NULL);
    if (result != 0)
        return ring_fail(result, "no outcome in time; the message may still be delivered");

    /* Its outcome is returned here, and left out of the tally of those that were posted. */
    struct sender *sender = &client->attachment->sender;
    sender_reap(sender, sender->latest_offset, true);
    struct ring_tally tally = sender->tally;
    sender_reap(sender, sender->posted, true);
    sender->tally = tally;
    return code_of(sender->latest);
}

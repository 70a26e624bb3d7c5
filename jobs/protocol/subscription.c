/* A subscription to one of the ring's channels, in the event loop. */
#include "jobs/protocol/subscription.h"

#include "lib/base/alloc.h"

static int receive(sd_event_source *source, void *context)
{
    (void)source;
    struct subscription *subscription = context;
    const struct ring_event *event;
    int result;
    while ((result = ring_receive(subscription->client, 0, &event)) == 0)
        subscription->events->event(subscription->owner, event);
    if (result != RING_ETIMEOUT) {
        subscription_close(subscription);
        subscription->events->failed(subscription->owner, result);
    }
    return 0;
}

static int on_readable(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)fd;
    (void)ready;
    return receive(source, context);
}

int subscription_open(struct subscription *subscription, sd_event *loop, const char *socket_path,
                      const char *channel, const struct subscription_events *events, void *owner)
{
    *subscription = (struct subscription){ .events = events, .owner = owner };
    int result = ring_connect(socket_path, &subscription->client);
    if (result == 0)
        result = ring_subscribe(subscription->client, channel, 0);
    if (result < 0) {
        subscription_close(subscription);
        return result;
    }
    /* The descriptor says nothing until ring_receive() has run dry once. */
    sd_event_add_defer(loop, &subscription->first, receive, subscription);
    sd_event_add_io(loop, &subscription->later, ring_fd(subscription->client), EPOLLIN, on_readable,
                    subscription);
    must(subscription->first);
    must(subscription->later);
    return 0;
}

void subscription_close(struct subscription *subscription)
{
    subscription->first = sd_event_source_disable_unref(subscription->first);
    subscription->later = sd_event_source_disable_unref(subscription->later);
    ring_close(subscription->client);
    subscription->client = NULL;
}

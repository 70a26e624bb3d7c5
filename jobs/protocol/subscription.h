/* A subscription to one of the ring's channels, in the event loop. No call here calls back. */
#ifndef JOBS_PROTOCOL_SUBSCRIPTION_H
#define JOBS_PROTOCOL_SUBSCRIPTION_H

#include <systemd/sd-event.h>

#include "lib/ring/ring.h"

struct subscription_events {
    void (*event)(void *owner, const struct ring_event *event);
    /* The last call, with a RING_E* code: the daemon has gone. */
    void (*failed)(void *owner, int code);
};

/* All zeros is a closed subscription. */
struct subscription {
    struct ring_client *client; /* NULL while closed */
    sd_event_source *first;
    sd_event_source *later;
    const struct subscription_events *events;
    void *owner;
};

/* Connect as ring_connect() does, and subscribe. Returns 0, or a RING_E* code with its words in
 * ring_error_text(). */
int subscription_open(struct subscription *subscription, sd_event *loop, const char *socket_path,
                      const char *channel, const struct subscription_events *events, void *owner);

/* Not from one of its own events. */
void subscription_close(struct subscription *subscription);

#endif

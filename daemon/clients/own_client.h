/* The supervisor as a client of its own ring, on the channels whose names begin with "ringd."
 * but not "ringd.tools.". Any client can send there too, so of what did not come from a
 * supervisor's slot it hears only questions for its figures. */
#ifndef DAEMON_CLIENTS_OWN_CLIENT_H
#define DAEMON_CLIENTS_OWN_CLIENT_H

#include <systemd/sd-event.h>

#include "daemon/clients/attachments.h"
#include "lib/base/bytes.h"
#include "lib/store/reader.h"
#include "lib/store/sender.h"

struct own_client_hooks {
    void *context;
    /* Every view, gap and message, in the ring's order. */
    void (*hear)(void *context, const struct ring_event *event);
    void (*fail)(void *context, const char *why); /* the daemon cannot go on */
};

struct own_client {
    struct own_client_hooks hooks;
    struct shared_memory *shared;
    struct reader reader;
    struct sender sender;
    struct bytes unposted; /* messages for which the lane had no room */
    sd_event_source *bell;
};

int own_client_open(struct own_client *client, sd_event *loop, struct attachments *attachments,
                    const struct own_client_hooks *hooks, struct error *error);
void own_client_close(struct own_client *client);

/* Send a message, in order after those before it. Returns false if the node refuses sends, or has
 * too many waiting. One that is taken is delivered unless the node drops out of the
 * working ring. */
bool own_client_post(struct own_client *client, int to, const char *channel, const void *data,
                     size_t size);

/* Hear every event that is ready. */
void own_client_drain(struct own_client *client);

/* Hear some, and the rest at the loop's next turn. A registry's parts can come as fast as they are
 * read, and heartbeats must not wait for the last. */
void own_client_poll(struct own_client *client);

#endif

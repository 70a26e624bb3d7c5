/* The supervisor as a client of its own ring, on the channels whose names begin with "ringd."
 * but not "ringd.tools.". */
#ifndef DAEMON_CLIENTS_FEED_H
#define DAEMON_CLIENTS_FEED_H

#include <systemd/sd-event.h>

#include "lib/base/bytes.h"
#include "lib/store/reader.h"
#include "lib/store/sender.h"

struct node;

struct feed {
    unsigned slot;
    struct reader reader;
    struct sender sender;
    struct bytes unposted; /* messages for which the lane had no room */
    sd_event_source *bell;
};

void feed_open(struct node *node);
void feed_close(struct node *node);

/* Send a message, in order after those before it. Returns false if the node refuses sends, or has
 * too many waiting. One that is taken is delivered unless the node drops out of the working ring.
 */
bool feed_post(struct node *node, int to, const char *channel, const void *data, size_t size);

/* Pass every event that is ready to node_hear(). */
void feed_drain(struct node *node);

#endif

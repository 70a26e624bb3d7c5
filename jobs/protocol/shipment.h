/* Sending a list of copies to several nodes, each by way of a tunnel.
 *
 * A node is offered the list, and says which files it lacks. If two or more other nodes lack some
 * of a large list, their bytes go once round the ring as type-A messages, and only as far ahead of
 * the slowest as its spool surely holds. A node that misses a message, or holds up the others, gets
 * the rest through its tunnel. */
#ifndef JOBS_PROTOCOL_SHIPMENT_H
#define JOBS_PROTOCOL_SHIPMENT_H

#include "jobs/core/record.h"
#include "jobs/protocol/copy.h"
#include "lib/ring/ring.h"

/* No job has this site. A tunnel to it leads to a new server of the node's files. */
#define SHIPMENT_SERVER "1-0"

enum {
    SHIPMENT_SILENCE_MS = 60000,
};

/* Set `node`, and `site` for a new one's id; with NULL, the node's server is the recipient. */
struct recipient {
    const struct ring_member *node;
    const char *site;

    int fd; /* its tunnel, for the caller to close; or -1 */
    bool ready;
    uint64_t answer;       /* the number of its AGENT_READY */
    size_t lacked_files;   /* of the list's regular files */
    uint64_t lacked_bytes; /* of those */
    bool refused;          /* the failure is in its own words */
    struct error failure;  /* with its name; "" if it is ready, or was not waited for */
};

/* Called often while bytes travel, and last with `done_bytes` equal to `total_bytes`. */
struct shipment_watcher {
    void (*show)(void *context, uint64_t done_bytes, uint64_t total_bytes); /* may be NULL */
    void *context;
};

struct shipment {
    struct ring_client *client;
    const struct frame *opening; /* says what the copies are for */
    const struct copy_list *copies;
    struct recipient *recipients;
    size_t count;
    bool all_or_none; /* the first failure ends it */
    bool by_tunnels;  /* never round the ring */
    size_t enough;    /* if not 0: once so many are ready, one that falls silent is left behind */
    int silence_ms;   /* after which a node has failed */
    struct shipment_watcher watcher;
};

/* Returns how many are ready, or -1 with an error if the trouble is on this machine. */
int shipment_run(const struct shipment *shipment, struct error *error);

/* Close the tunnels, and free the recipients. */
void shipment_clear(struct shipment *shipment);

/* Set the recipients to the servers of these nodes. */
void shipment_address(struct shipment *shipment, const struct ring_member *const *nodes,
                      size_t count);

/* A tunnel to a site's agent, which with `create` is new; or -1, with the reason in
 * ring_error_text(). */
int shipment_tunnel(struct ring_client *client, int rank, const char *site, bool create);

#endif

/* The local socket: its clients, and their requests and answers. ring/protocol.h has the format. */
#ifndef DAEMON_CLIENTS_LOCAL_H
#define DAEMON_CLIENTS_LOCAL_H

#include <jansson.h>
#include <sys/queue.h>

#include "lib/base/error.h"
#include "lib/base/stream.h"

struct node;
struct local_client;

/* Serves a request: it answers now, or by way of local_defer(). The request is borrowed. */
typedef void local_handler(struct node *node, struct local_client *client, json_t *request);

struct local_client {
    struct node *node;
    struct stream stream;
    uint64_t id;  /* of this connection, never reused */
    int slot;     /* in the store, or -1 */
    bool holding; /* it keeps the node from leaving */
    bool spoken;  /* it has made a request */
    uint64_t partial_ms;

    json_int_t request_id;
    json_t *deferred; /* the request that has no answer yet, or NULL */
    local_handler *retry;
    TAILQ_ENTRY(local_client) in_node;
};

struct local {
    sd_event_source *listener;
    TAILQ_HEAD(, local_client) clients; /* the oldest first */
    unsigned count;
    unsigned deferred_count;
    uint64_t next_id;
};

int local_open(struct node *node, struct error *error);
void local_close(struct node *node);

/* Answer the client's latest request, taking the reference to `answer`; NULL is an empty one. */
void local_reply(struct local_client *client, json_t *answer);

/* The same with descriptors, which stay the caller's. */
void local_reply_fds(struct local_client *client, json_t *answer, const int *fds, size_t fd_count);

void local_fail(struct local_client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Leave a request open. `retry` is called with it after every event, until it is answered, the
 * client makes another request, or the client goes. */
void local_defer(struct local_client *client, json_t *request, local_handler *retry);
void local_retry_deferred(struct node *node);

/* The client with this id, or NULL if it has gone. */
struct local_client *local_find(struct node *node, uint64_t id);

void local_tick(struct node *node, uint64_t elapsed_ms);

#endif

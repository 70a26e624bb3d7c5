/* The local socket: its clients, and the requests and answers of lib/ring/protocol.h. */
#ifndef DAEMON_CLIENTS_LOCAL_H
#define DAEMON_CLIENTS_LOCAL_H

#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/account.h"
#include "lib/base/error.h"
#include "lib/base/stream.h"
#include "lib/ring/protocol.h"

struct local_client;

/* Serves client->request: it answers now, or by way of local_defer(). */
typedef void local_handler(void *context, struct local_client *client);

struct local_client {
    struct local *local;
    struct stream stream;
    uint64_t id;              /* of this connection, never reused */
    struct ucred peer;        /* as of its connecting; the pid is 0 if the daemon cannot see it */
    struct account_name name; /* of that user, once callers_name() has found it */
    uint64_t job;             /* the number that it has last taken for one, or 0 */
    int slot;                 /* in the store, or -1 */
    bool holding;             /* it keeps the node from leaving */
    bool spoken;              /* it has made a request */
    bool user;                /* and not as one of ringd's own programs */
    uint64_t partial_ms;

    uint64_t submitted; /* operations on the registry; its own ids for requests may repeat */
    json_int_t request_id;
    struct request request; /* until it is answered */
    json_t *request_json;   /* which has its text */
    uint64_t patience_ms;   /* until when it may wait to be admitted, or 0 */

    local_handler *retry; /* if the request is deferred */
    void *retry_context;
    uint64_t note; /* for the handler, while it is */
    json_t *draft; /* likewise: an answer to be, released with the request */
    TAILQ_ENTRY(local_client) in_list;
};

struct local_hooks {
    void *context;
    local_handler *serve;
    void (*gone)(void *context, struct local_client *client); /* release what it was given */
};

struct local {
    struct local_hooks hooks;
    struct sockaddr_un address;
    sd_event_source *listener;
    TAILQ_HEAD(, local_client) clients; /* the oldest first */
    unsigned count;
    unsigned silent_count;
    unsigned user_count;
    unsigned deferred_count;
    uint64_t next_id;
};

/* Listen at `path`, for its owner and for `group`, which may be "" for the default. */
int local_open(struct local *local, sd_event *loop, const char *path, const char *group,
               const struct local_hooks *hooks, struct error *error);

/* Drop every client, calling no hook. All zeros may be closed. */
void local_close(struct local *local);

/* Answer the client's latest request, taking the reference to `answer`; NULL is an empty one. */
void local_reply(struct local_client *client, json_t *answer);

/* The same with descriptors, which stay the caller's. */
void local_reply_fds(struct local_client *client, json_t *answer, const int *fds, size_t fd_count);

void local_fail(struct local_client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Leave a request open. `retry` is called after every event, until the request is answered, the
 * client makes another, or the client goes. */
void local_defer(struct local_client *client, local_handler *retry, void *context);
void local_resume(struct local_client *client); /* it is no longer deferred */
void local_retry_deferred(struct local *local);

/* The client with this id, or NULL if it has gone. */
struct local_client *local_find(struct local *local, uint64_t id);

/* Whether some client keeps the node from leaving. */
bool local_is_held(const struct local *local);

void local_tick(struct local *local, uint64_t elapsed_ms);

#endif

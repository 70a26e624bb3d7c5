/* What libring's files share. */
#ifndef RING_CLIENT_H
#define RING_CLIENT_H

#include <limits.h>
#include <stdatomic.h>

#include "lib/base/frame.h"
#include "lib/base/passing.h"
#include "lib/ring/request.h"
#include "lib/store/reader.h"
#include "lib/store/sender.h"

/* The daemon's shared memory, mapped when a client first sends or subscribes. */
struct attachment {
    void *memory;
    size_t size;
    struct store store;
    unsigned slot;
    struct slot *slot_memory;
    int doorbell;
    int bell;
    int epoll_fd;      /* the bell, and the socket's closing */
    bool polled;       /* the caller has `epoll_fd` too */
    uint32_t expected; /* the news for which calls last timed out */
    struct sender sender;
};

/* The request under way; see call.h. */
struct call {
    char *frame; /* of the latest request of any kind */
    size_t sent;
    size_t unsent;

    json_t *pending;   /* the request that awaits its answer, if its id is the client's latest */
    uint64_t began_ms; /* on CLOCK_BOOTTIME, before any of it was sent */
    struct ring_hold granted; /* has a fence while ring_lock() awaits its first renewal */
    json_t *tickets;          /* by name, for the barriers that it may be in; or NULL */
    int epoll_fd;             /* or -1 until the caller asks for it */
};

struct ring_client {
    int socket_fd;
    char socket_path[PATH_MAX];
    bool closed;  /* the daemon has gone */
    bool refused; /* the latest request was answered with an error that will not pass */
    int patience_ms;
    atomic_bool interrupted;
    json_int_t followed_id; /* of the request that ring_registry_follow() has left open */
    uint64_t followed_revision;

    /* The answer being read. It may be to a request that timed out, and is then dropped. */
    json_int_t request_id;
    char answer_header[FRAME_HEADER_BYTES];
    char *answer;
    size_t received; /* counting the header */
    int fds[PASSING_FDS_MAX];
    size_t fd_count;
    struct call call;

    struct attachment *attachment;

    bool subscribed;
    struct reader reader;
    struct ring_event event;
    bool opening_view_due; /* `event` holds the view at the time of subscribing */
    int *opening_ranks;
};

/* The steps of a request. The first needs the one before to have been written.
 * The last finds the answer to the latest request, or one without an id, which is the daemon
 * turning this client away. */
int ring_queue_request(struct ring_client *client, const json_t *request);
int ring_write_request(struct ring_client *client, uint64_t deadline_ms);
int ring_await_answer(struct ring_client *client, uint64_t deadline_ms, json_t **answer);

/* Set this thread's error text and return `code`. A NULL format uses the code's own words. */
int ring_fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns 0 if a channel may have this name. */
int ring_check_channel(const char *channel);

/* Whether the daemon has stopped serving this client, which costs no system call to learn. */
static inline bool ring_is_dropped(const struct ring_client *client)
{
    return client->attachment && client->attachment->slot_memory &&
           client->attachment->slot_memory->dropped;
}

/* Map the shared memory, unless that is done, in order to use `channel`, which may be NULL. */
int ring_attach(struct ring_client *client, const char *channel);
void ring_detach(struct ring_client *client);

/* Look, without waiting, whether the daemon has closed the connection. */
bool ring_daemon_gone(struct ring_client *client);

/* Repeat `attempt` until it returns anything but RING_ETIMEOUT, sleeping until the daemon has the
 * `news` (WAKE_ON_*) that it waits for. */
int ring_await(struct ring_client *client, uint32_t news, int timeout_ms,
               int (*attempt)(struct ring_client *client, void *context), void *context);

/* A new connection to the client's path, or -1 with errno set. */
int ring_dial(const struct ring_client *client);

#endif

/* libring: send and receive a ring's messages through the daemon on this machine. See ring(3).
 *
 * Calls return 0 or a negative RING_E* code. Timeouts are in milliseconds; 0 does not wait and
 * RING_FOREVER has no end. Use a client from one thread at a time, and not across fork(). */
#ifndef RING_H
#define RING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RING_MESSAGE_MAX ((size_t)16 * 1024 * 1024) /* bytes in a message */
#define RING_CHANNEL_MAX 63                         /* bytes in a channel's name */
#define RING_FOREVER (-1)

/* Where a message goes: one of these, or a rank (type B). */
enum {
    RING_ALL = -1,  /* type A: every member, this one included, in one order */
    RING_LEFT = -2, /* type B: the neighbour with the next lower rank, wrapping round */
    RING_RIGHT = -3,
};

enum {
    RING_EINVAL = -1,     /* a bad argument */
    RING_ENOMEM = -2,     /* out of memory or descriptors */
    RING_ENODAEMON = -3,  /* nothing listens on the socket */
    RING_EDENIED = -4,    /* this user may not open the socket */
    RING_ECLOSED = -5,    /* the daemon has gone, or dropped this client; connect again */
    RING_ETIMEOUT = -6,   /* the timeout passed */
    RING_EREFUSED = -7,   /* the message was not, and never will be, delivered */
    RING_EUNKNOWN = -8,   /* the message may or may not have been delivered */
    RING_EOVERRUN = -9,   /* this subscriber stopped reading and was cut off */
    RING_EPROTOCOL = -10, /* library and daemon do not understand each other */
    RING_EFAILED = -11,   /* the daemon declined; ring_error_text() says why */
};

/* A code in words. Never NULL. */
const char *ring_strerror(int code);

/* This thread's latest failure in full, with its cause and remedy. Valid until the next call. */
const char *ring_error_text(void);

struct ring_client;

/* Connect to the daemon at `socket_path`. NULL tries $RING_SOCKET, this user's socket, then the
 * system's. On failure *out is NULL. */
int ring_connect(const char *socket_path, struct ring_client **out);

/* Disconnect; accepts NULL. Messages already posted are still sent. */
void ring_close(struct ring_client *client);

struct ring_member {
    int rank;
    const char *name;
    const char *address; /* of its control port, as ADDRESS:PORT */
    const char *version;
};

struct ring_members {
    uint64_t view;
    int quorate; /* whether this node is in a working ring */
    int rank;    /* of this node; -1 until it is first admitted */
    int left;    /* ranks of its neighbours; -1 if it has none */
    int right;
    size_t count;
    const struct ring_member *members; /* in ring order */
};

/* Fetch the members. Release *out with ring_members_destroy(); it is NULL on failure. */
int ring_members_get(struct ring_client *client, int timeout_ms, struct ring_members **out);
void ring_members_destroy(struct ring_members *members);

/* Send one message and wait until it is confirmed: every member holds it, or for type B its
 * target does. A NULL channel means "default"; names that start with "ringd." are the daemon's.
 * Returns RING_EREFUSED, RING_EUNKNOWN, or RING_ETIMEOUT, after which it may still be delivered. */
int ring_send(struct ring_client *client, int to, const char *channel, const void *data,
              size_t size, int timeout_ms);

/* Queue one message and return without waiting for its outcome; `data` is copied. Waits only for
 * room in the queue. On any error nothing was queued. A client's broadcasts keep their order, and
 * so do its messages to one node; the two types may pass each other. */
int ring_post(struct ring_client *client, int to, const char *channel, const void *data,
              size_t size, int timeout_ms);

/* What became of the messages posted since the last ring_flush() that did not time out. */
struct ring_tally {
    uint64_t confirmed;
    uint64_t refused;
    uint64_t unknown;
    uint64_t first_failed; /* counting those messages from 1; 0 if none failed */
};

/* Wait until every posted message has an outcome. Returns 0 if all were confirmed, or else the
 * first failure's code. `tally` may be NULL; after RING_ETIMEOUT it holds the counts so far. */
int ring_flush(struct ring_client *client, int timeout_ms, struct ring_tally *tally);

enum {
    RING_REPLAY = 1, /* begin with the messages that the node still retains */
};

/* Start receiving one channel, or with NULL all but the daemon's own. Once for each client.
 * Its channel's senders wait for a subscriber that reads slowly; one that stops is cut off. */
int ring_subscribe(struct ring_client *client, const char *channel, unsigned flags);

enum ring_event_kind {
    RING_EVENT_VIEW,    /* the members changed; the first event is always the current view */
    RING_EVENT_MESSAGE, /* a message was delivered */
    RING_EVENT_GAP,     /* this node was out of the ring, and may have missed messages here */
};

struct ring_event {
    enum ring_event_kind kind;

    char type;    /* a message: 'A' or 'B' */
    int from;     /* the sender's rank */
    uint64_t seq; /* type A: its place in the ring's order, the same on every member */
    const char *channel;
    const void *data;
    size_t size;

    uint64_t view; /* a view: its number, and the ranks in ring order */
    const int *ranks;
    size_t rank_count;
};

/* Wait for the next event. *event and all it points to last until the next ring_receive(). */
int ring_receive(struct ring_client *client, int timeout_ms, const struct ring_event **event);

/* A descriptor for the caller's own poll loop; do not read or close it. Once ring_receive(),
 * ring_post() or ring_flush() has returned RING_ETIMEOUT, it turns readable when that call is
 * worth repeating. Returns a negative code on failure. */
int ring_fd(struct ring_client *client);

#ifdef __cplusplus
}
#endif

#endif

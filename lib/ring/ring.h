/* libring: a ring's messages, values and locks, through the daemon on this machine. See ring(3).
 *
 * Calls return 0 or a negative RING_E* code. Timeouts are in milliseconds; 0 does not wait and
 * RING_FOREVER has no end. Use a client from one thread at a time, and not across fork(). */
#ifndef RING_H
#define RING_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RING_MESSAGE_MAX ((size_t)16 * 1024 * 1024) /* bytes in a message */
#define RING_CHANNEL_MAX 63                         /* bytes in a channel's name */
#define RING_KEY_MAX 1024 /* bytes in a key, a lock's or barrier's name, or a note */
#define RING_COMMIT_MAX ((size_t)512 * 1024) /* bytes in all the keys and values of a commit */
#define RING_STEPS_MAX 128                   /* steps in a commit */
#define RING_BARRIER_MAX 4096                /* callers at a barrier */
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
    RING_EUNKNOWN = -8,   /* the message may or may not have been delivered, or the change made */
    RING_EOVERRUN = -9,   /* this subscriber stopped reading and was cut off */
    RING_EPROTOCOL = -10, /* library and daemon do not understand each other */
    RING_EFAILED = -11,   /* the daemon declined; ring_error_text() says why */
    RING_ECONFLICT = -12, /* a key has another revision, or the lock is taken */
    RING_EABSENT = -13,   /* there is no such key */
    RING_EEXPIRED = -14,  /* a watch cannot resume from there, or the lock is lost */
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

/* Values, locks and barriers.
 *
 * With a timeout of 0, a call below that has no answer yet returns RING_ETIMEOUT and leaves its
 * request pending. The same call with the same arguments takes it up again. A client has one
 * pending request, which any other request of the daemon replaces.
 *
 * A change returns RING_EUNKNOWN if it may have been made: a timeout above 0 passed, or the daemon
 * or the quorum went, after it was sent. After RING_EFAILED it was not made, and never will be. */

/* A descriptor to poll while a request is pending; do not read or close it. It turns readable when
 * the call is worth repeating, or the daemon has gone. Returns a negative code on failure. */
int ring_answer_fd(struct ring_client *client);

/* Any bytes. Those that the library returns are followed by a NUL, which `size` leaves out. */
struct ring_bytes {
    const void *data;
    size_t size;
};

static inline struct ring_bytes ring_text(const char *text)
{
    struct ring_bytes bytes = { text, strlen(text) };
    return bytes;
}

struct ring_entry {
    struct ring_bytes key;
    struct ring_bytes value;
    uint64_t revision; /* of its latest change */
    const char *lease; /* the node of the client that it ends with, or NULL */
    int deleted;       /* only from ring_kv_watch() */
};

struct ring_entries {
    uint64_t revision; /* the ring's, when this was true; a watch goes on from it */
    int more;          /* a list was cut short; go on after its last key */
    size_t count;
    const struct ring_entry *entries;
};

/* Read one key (or RING_EABSENT); the keys with a prefix that follow `after`, which is empty at
 * first; or wait for their changes later than `revision` (or RING_EEXPIRED).
 * Release *out with ring_entries_destroy(); it is NULL on failure. */
int ring_kv_get(struct ring_client *client, struct ring_bytes key, int timeout_ms,
                struct ring_entries **out);
int ring_kv_list(struct ring_client *client, struct ring_bytes prefix, struct ring_bytes after,
                 int timeout_ms, struct ring_entries **out);
int ring_kv_watch(struct ring_client *client, struct ring_bytes prefix, uint64_t revision,
                  int timeout_ms, struct ring_entries **out);
void ring_entries_destroy(struct ring_entries *entries);

/* Store a value; `revision` may be NULL. Delete one, or return RING_EABSENT. */
int ring_kv_put(struct ring_client *client, struct ring_bytes key, struct ring_bytes value,
                int timeout_ms, uint64_t *revision);
int ring_kv_delete(struct ring_client *client, struct ring_bytes key, int timeout_ms);

enum {
    RING_IF_REVISION = 1, /* the key must have `revision`; 0 means that it must be absent */
    RING_PUT = 2,
    RING_LEASED = 4, /* with RING_PUT: the value is this client's, and ends with it */
    RING_DELETE = 8,
};

struct ring_step {
    unsigned flags;
    struct ring_bytes key;
    struct ring_bytes value;
    uint64_t revision;
};

struct ring_outcome {
    uint64_t revision; /* of the commit; after RING_ECONFLICT, of the key in that step */
    size_t deleted;    /* how many keys */
    size_t conflict;   /* after RING_ECONFLICT: the index of a step whose condition failed */
};

/* If every condition holds, make all the changes under one revision; or else make none, and return
 * RING_ECONFLICT. Each key has one step. `outcome` may be NULL. */
int ring_kv_commit(struct ring_client *client, const struct ring_step *steps, size_t count,
                   int timeout_ms, struct ring_outcome *outcome);

struct ring_hold {
    uint64_t fence;         /* greater for each later holder */
    int lease_ms;           /* renew about four times in this long */
    uint64_t safe_until_ms; /* on CLOCK_BOOTTIME: have stopped by then, unless renewed */
};

enum {
    RING_TRY = 1, /* return RING_ECONFLICT if the lock is taken */
};

/* Wait for a lock, in order of asking. `note` is for people who list the locks. After
 * RING_ETIMEOUT the client keeps its place, until ring_unlock() or ring_close(). */
int ring_lock(struct ring_client *client, struct ring_bytes name, struct ring_bytes note,
              unsigned flags, int timeout_ms, struct ring_hold *hold);

/* Move on hold->safe_until_ms; any failure leaves it as it was. RING_EEXPIRED: the lock is lost. */
int ring_renew(struct ring_client *client, struct ring_bytes name, int timeout_ms,
               struct ring_hold *hold);

/* Give up a lock, or a place in its queue. Returns RING_EEXPIRED if the client had neither. */
int ring_unlock(struct ring_client *client, struct ring_bytes name, int timeout_ms);

struct ring_claim {
    struct ring_bytes name; /* of the lock */
    struct ring_bytes note;
    const char *node;
    uint64_t fence;
    size_t place; /* 0 for the holder, then 1 and up for those who wait */
    int lost;     /* its node has left the ring, and its lease is running out */
};

struct ring_claims {
    size_t count;
    const struct ring_claim *claims;
};

/* Fetch every lock's holder and waiters. Release *out with ring_claims_destroy(). */
int ring_claims_get(struct ring_client *client, int timeout_ms, struct ring_claims **out);
void ring_claims_destroy(struct ring_claims *claims);

/* Wait until `count` clients have come. After RING_ETIMEOUT this one still counts: repeat the call,
 * or withdraw with ring_barrier_leave(), which sets *passed if it is too late for that. Other
 * requests may come in between. */
int ring_barrier(struct ring_client *client, struct ring_bytes name, unsigned count,
                 int timeout_ms);
int ring_barrier_leave(struct ring_client *client, struct ring_bytes name, int timeout_ms,
                       int *passed);

#ifdef __cplusplus
}
#endif

#endif

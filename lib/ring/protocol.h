/* The local socket's protocol: every request that a client can make of its daemon.
 *
 * Each request and answer is a frame of JSON. A request has "version", "id" and "op"; its answer
 * has the same "id", and "error" if it failed, with "passing" if that was only for want of the
 * ring. protocol.c says how each is spelt. */
#ifndef RING_PROTOCOL_H
#define RING_PROTOCOL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/util.h"

enum {
    LOCAL_VERSION = 1,
};

#define LOCAL_REQUEST_MAX (3 * MIB) /* a registry value, escaped */
#define LOCAL_ANSWER_MAX (64 * MIB)

/* Of what users store, before escaping. */
#define KV_KEY_MAX 1024          /* and of a lock's or barrier's name, and a lock's note */
#define KV_VALUE_MAX (512 * KIB) /* and of all keys and values in one commit */
#define KV_STEPS_MAX 128
#define QUEUE_LENGTH_MAX 4096

/* Each with the fields that it takes, and after the colon what it is answered with. */
enum request_op {
    REQUEST_ATTACH,      /* own_channel: slot, and the descriptors below */
    REQUEST_SLOT,        /* : a descriptor, of the slot's memory, once the version is known */
    REQUEST_SUBSCRIBE,   /* interest, channel, replay: live_from, view, ranks */
    REQUEST_STATUS,      /* : what "ringctl status --json" prints */
    REQUEST_WAIT,        /* members: the status, once the ring works with that many */
    REQUEST_INVITE,      /* seconds, or 0 for the longest: address, token, expires_in_s */
    REQUEST_LEAVE,       /* : name and rank, once the node is out */
    REQUEST_HOLD,        /* release: nothing. A node that leaves or stops waits for this client */
    REQUEST_AWAIT_LEAVE, /* hold, as above: for_good, once the node begins to leave or stop */
    REQUEST_EVICT,       /* node, force: name, rank and forced, once the ring has forgotten it */
    REQUEST_REKEY,       /* : view, members and absent, once every member has only a new key */
    REQUEST_ACCESS,      /* job: refusal, in words, unless the client may act on that */
    REQUEST_TUNNEL, /* rank; key, a site's id; create; job, for a server of files: a descriptor,
                       which leads to its agent */
    REQUEST_TETHER, /* key: a descriptor, whose closing tells the ring. See record.h of jobs */

    /* lib/ring/registry.h says what these mean. */
    REQUEST_REGISTRY_PUT,    /* key, value, guard, and a flag for each there: taken, absent, term */
    REQUEST_REGISTRY_DELETE, /* key, force: absent */
    REQUEST_REGISTRY_GET,    /* key: value, or absent */
    REQUEST_REGISTRY_LIST,   /* key, as a prefix: entries, revision */
    REQUEST_REGISTRY_COUNT,  /* key: number */
    REQUEST_REGISTRY_WAIT,   /* key, revision, timeout_ms: changed, and then as for a list */

    /* What users store. Keys, names and values are any bytes, as escape_text() spells them. An
     * answer is given only once all that it tells is on a quorum's disks. A failure has "unknown"
     * if the change may have been made even so; without that, it was not and never will be.
     *
     * COMMIT's steps are [{key, if_revision?, value? or delete?, lease?}...]. If every key has the
     * revision given (0: is absent), all changes are made under one new revision. */
    REQUEST_KV_COMMIT, /* steps: revision, deleted (a count); or conflict (a key) and
                        * its revision */
    REQUEST_KV_GET,  /* key: revision; entries, [{key, value, revision, lease (a node's name)?}] */
    REQUEST_KV_LIST, /* key, as a prefix, and after, a key: the same in order of key, and more, if
                        cut short */
    /* key, as a prefix; revision: once there are later changes, the revision to go on from, and
     * changes, [{key, revision, value unless deleted}]. Or expired, and the oldest revision that
     * would do. */
    REQUEST_KV_WATCH,

    /* A client waits in a queue until it leaves or goes, even if it makes other requests meanwhile.
     * Asking again keeps its place. `value` is a note for people. */
    REQUEST_LOCK,   /* key, value, at_once: fence and lease_ms once it holds the lock; or taken, if
                       at_once */
    REQUEST_RENEW,  /* key: held. If so, it is safe for lease_ms from when this was sent */
    REQUEST_UNLOCK, /* key: held, if it was in the queue, at its head or not */
    REQUEST_LOCKS, /* : locks, [{name, queue: [{node, note, fence, lost?}...]}], the holder first */
    REQUEST_BARRIER,   /* key, members, ticket: passed, once that many have come */
    REQUEST_UNBARRIER, /* key, ticket: passed, if it was too late to withdraw */

    REQUEST_OP_COUNT,
};

/* A field that is left out is 0, false or "". Text is borrowed, and must be UTF-8. */
struct request {
    enum request_op op;
    int64_t interest;
    int64_t members;
    int64_t seconds;
    int64_t rank;
    int64_t job;
    int64_t revision;
    int64_t timeout_ms;
    const char *channel;
    const char *node;
    const char *key;
    const char *value;
    const char *after;
    const char *guard;
    json_t *steps;
    bool control; /* with any request: it is from ringctl or an agent */
    bool own_channel;
    bool replay;
    bool force;
    bool history;
    bool if_absent;
    bool pinned;
    bool clears;
    bool saved;
    bool create;
    bool hold;
    bool release;
    uint64_t ticket; /* the same in all requests about one stay at a barrier */
    bool at_once;
};

/* A request in which only the named fields are set: REQUEST(REQUEST_WAIT, .members = 3). */
#define REQUEST(...) (&(struct request){ .op = __VA_ARGS__ })

/* The descriptors that come with the answer to REQUEST_ATTACH. */
enum {
    ATTACH_FD_STORE,
    ATTACH_FD_DOORBELL, /* wakes the engine */
    ATTACH_FD_BELL,     /* wakes the client */
    ATTACH_FD_COUNT,
};

/* A new object, or NULL if some text is not UTF-8 or memory has run out. */
json_t *request_encode(const struct request *request, json_int_t id);

/* Returns false for a request that this release does not know. Text is borrowed from `json`. */
bool request_decode(const json_t *json, struct request *request);

#endif

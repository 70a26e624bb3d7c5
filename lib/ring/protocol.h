/* The local socket's protocol: every request that a client can make of its daemon.
 *
 * Each request and answer is a frame of JSON. A request has "version", "id" and "op"; its answer
 * has the same "id", and "error" if it failed. protocol.c says how each is spelt. */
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

/* Each with the fields that it takes, and after the colon what it is answered with. */
enum request_op {
    REQUEST_ATTACH, /* own_channel: slot, and the descriptors below */
    REQUEST_SLOT,   /* : a descriptor, of the slot's memory. Asked once the store's version is known
                     */
    REQUEST_SUBSCRIBE,   /* interest, channel, replay: live_from, view, ranks */
    REQUEST_STATUS,      /* : what "ringctl status --json" prints */
    REQUEST_WAIT,        /* members: the status, once the ring works with that many */
    REQUEST_INVITE,      /* seconds, or 0 for the longest: address, token, expires_in_s */
    REQUEST_LEAVE,       /* : name and rank, once the node is out */
    REQUEST_HOLD,        /* : nothing. A leaving node then waits for this client to go */
    REQUEST_AWAIT_LEAVE, /* : nothing, once the node begins to leave */
    REQUEST_EVICT,       /* node, force: name, rank and forced, once the ring has forgotten it */
    REQUEST_TUNNEL,      /* rank: a descriptor, which leads to a new agent on that member */

    /* lib/ring/registry.h says what these mean. */
    REQUEST_REGISTRY_PUT,    /* key, value, history, if_absent, pinned: taken */
    REQUEST_REGISTRY_DELETE, /* key: absent */
    REQUEST_REGISTRY_GET,    /* key: value, or absent */
    REQUEST_REGISTRY_LIST,   /* key, as a prefix: entries, revision */
    REQUEST_REGISTRY_COUNT,  /* key: number */
    REQUEST_REGISTRY_WAIT,   /* key, as a prefix; revision, timeout_ms: changed */

    REQUEST_OP_COUNT,
};

/* A field that is left out is 0, false or "". Text is borrowed, and must be UTF-8. */
struct request {
    enum request_op op;
    int64_t interest;
    int64_t members;
    int64_t seconds;
    int64_t rank;
    int64_t revision;
    int64_t timeout_ms;
    const char *channel;
    const char *node;
    const char *key;
    const char *value;
    bool control; /* with any request: it is from ringctl or an agent */
    bool own_channel;
    bool replay;
    bool force;
    bool history;
    bool if_absent;
    bool pinned;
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

/* The host of this node's copy of the registry: it carries the registry's messages, and brings each
 * client's operation back to it once that has had its place in the ring's order. */
#ifndef DAEMON_CLIENTS_REPLICA_H
#define DAEMON_CLIENTS_REPLICA_H

#include <limits.h>

#include "daemon/clients/envelope.h"
#include "daemon/clients/local.h"
#include "daemon/clients/own_client.h"
#include "daemon/core/membership/membership.h"
#include "daemon/core/registry/registry.h"

struct replica;

/* Answers a client whose operation has just been applied. */
typedef void replica_answerer(struct replica *replica, struct local_client *client,
                              const struct registry_result *result);

struct replica {
    /* Set by the owner. */
    struct membership *membership;
    struct local *local;
    struct own_client *own_client;
    void (*write)(void *context, struct bytes text, uint64_t offset); /* as for a journal */
    void (*changed)(void *context, const char *key); /* as for the registry. May be NULL */
    void *context;
    /* Set if some entries are private: returns a new reference to as much of a value as a client
     * may see, or NULL. Changes are then sealed on their way, too. */
    json_t *(*screen)(void *context, const struct local_client *client, const char *key,
                      json_t *value);
    void *screen_context;
    struct envelopes envelopes;

    struct registry registry;
    char path[PATH_MAX];
    bool differed; /* and has not been replaced yet */
    replica_answerer *answerers[REQUEST_OP_COUNT];
    /* By the id of each client that may own something: {"gone", "barriers": {NAME: passed}}. */
    json_t *owners;
    sd_event_source *alarm;
    uint64_t flushed_revision;
    uint64_t flush_ms; /* when what has changed since then is to be written, or 0 */
};

/* Read the copy that is in the state directory. */
int replica_open(struct replica *replica, sd_event *loop, const char *state_dir,
                 struct error *error);
void replica_close(struct replica *replica);

/* At a view's event, the membership must have that view. */
void replica_hear(struct replica *replica, const struct ring_event *event);

/* The write that was begun is on disk. */
void replica_written(struct replica *replica);

/* Call these after every event, and each beat. */
void replica_flush(struct replica *replica);
void replica_tick(struct replica *replica, bool cannot_save);

void replica_client_gone(struct replica *replica, const struct local_client *client);
void replica_warn(const struct replica *replica, json_t *warnings);

/* Whether this node is to wait before it steps out, since others lack what its copy has. */
bool replica_holds_back(struct replica *replica, bool for_good);

/* Whether a revision is on a quorum's disks, or those cannot be waited for. */
bool replica_has_saved(const struct replica *replica, uint64_t revision);

/* A new reference to the value of one of ringd's own entries in this copy, or NULL. */
json_t *replica_find_own(const struct replica *replica, const char *key);

/* Broadcast an operation of version 1 for the daemon itself, if the ring allows. Takes the
 * reference. */
void replica_post_own(struct replica *replica, json_t *operation);

/* The rest is for those who serve requests. */

/* Whether the request can be served now. If not, it has been refused, or deferred to `serve`. The
 * operations of `version` 2 need the whole table. */
bool replica_admits(struct replica *replica, struct local_client *client, int version,
                    local_handler *serve);

/* Returns false, having failed the request, if this node no longer has the ring's whole table. */
bool replica_still_serves(struct replica *replica, struct local_client *client);

/* Broadcast an operation, whose reference this takes. */
void replica_submit(struct replica *replica, struct local_client *client, int version,
                    json_t *operation, replica_answerer *answerer);

/* Give this answer once all that users can see now is confirmed. Takes the reference. */
void replica_reply_confirmed(struct replica *replica, struct local_client *client, json_t *answer);

/* Refuse a change at once if no quorum could write it. Returns whether it did. */
bool replica_refuses_writes(struct replica *replica, struct local_client *client);

/* The client's record in `owners`, which this makes if need be. */
json_t *replica_owner(struct replica *replica, const struct local_client *client);

/* Have deferred requests tried again by then. */
void replica_wake_by(struct replica *replica, uint64_t deadline_ms);

#endif

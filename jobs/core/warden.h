/* The warden: what one node's daemon owes to the ring's jobs, judging by its copy of the registry.
 *
 * It sees that each running job has a coordinator, makes the sites that the queue has granted here,
 * tells this node's agents what the record says of them, passes on the reports of batches, and
 * dismisses agents that are no longer wanted. It keeps nothing that matters, so a daemon that
 * restarts or returns does all that it has missed. */
#ifndef JOBS_CORE_WARDEN_H
#define JOBS_CORE_WARDEN_H

#include <sys/queue.h>

#include "jobs/core/record.h"
#include "jobs/core/warden_words.h"
#include "lib/ring/ring.h"

struct warden_host {
    void *context;
    json_t *(*find)(void *context, const char *key); /* a new reference to its value, or NULL */
    uint64_t (*revision)(void *context, const char *key);
    bool (*is_saved)(void *context, uint64_t revision); /* on a quorum's disks */
    void (*tell)(void *context, const char *site, enum warden_word word, const json_t *detail);
    /* Start a coordinator. Returns false to be asked again in the next step. */
    bool (*coordinate)(void *context, uint64_t job);
    /* The same for the agent of a granted site. It gets the site, with what it needs of the record
     * and its plan; and "begun" if an earlier agent is known to have had it. */
    bool (*start)(void *context, const json_t *grant);
    /* Returns at once. It is applied only while `guard` is pinned. */
    void (*put)(void *context, const char *key, const json_t *value, enum record_keeping keeping,
                const char *guard);
};

/* The ring, as it is while it works. */
struct warden_ring {
    int self;
    size_t count;                    /* of the members */
    size_t known;                    /* with the nodes that may come back */
    const struct ring_member *nodes; /* the members first, in order */
};

/* A node's place there, or `known`. */
static inline size_t warden_ring_find(const struct warden_ring *ring, json_int_t rank)
{
    size_t i = 0;
    while (i < ring->known && ring->nodes[i].rank != rank)
        i++;
    return i;
}

/* Set the first, and leave the rest zero. */
struct warden {
    struct warden_host host;
    LIST_HEAD(, ward) wards;
    uint64_t due_ms;  /* of the next step that has something to do */
    unsigned pending; /* coordinators started here that have no lease yet; counted at each step */
    bool is_alone;    /* its ring has no other node */
};

void warden_clear(struct warden *warden);

/* Some key of a job's has changed. */
void warden_note_job(struct warden *warden, uint64_t job);

/* The members have changed, or the ring works again. */
void warden_note_view(struct warden *warden);

/* An agent runs on this node, or no longer does. */
void warden_add_site(struct warden *warden, const char *id);
void warden_remove_site(struct warden *warden, const char *id);

/* The agent of a batch has a report, which it repeats to each new daemon. */
void warden_hear(struct warden *warden, const char *id, json_t *report);

/* Whether a granted site that has no agent may yet get one, so that nobody should be told that it
 * has gone. This too needs a copy of the registry that is the ring's. */
bool warden_may_make(const struct warden *warden, const char *id);

/* Call it after every event, and by `due_ms`, but only while the ring works and this node's copy
 * of the registry is the ring's. */
void warden_step(struct warden *warden, uint64_t now_ms, const struct warden_ring *ring);

/* Its daemon is stopping, perhaps for long. Dismiss the agents that only wait for the disk. */
void warden_leave(const struct warden *warden);

#endif

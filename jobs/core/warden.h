/* The warden: what one node's daemon owes to the ring's jobs, judging by its copy of the registry.
 *
 * It sees that each running job has a coordinator, tells this node's agents what the record says
 * of them, and dismisses those that are no longer wanted. It keeps nothing that matters, so a
 * daemon that restarts or returns does all that it has missed. */
#ifndef JOBS_CORE_WARDEN_H
#define JOBS_CORE_WARDEN_H

#include <sys/queue.h>

#include "jobs/core/record.h"

enum warden_word {
    WARDEN_HOLDER,     /* with {"holder": the token of the foreground ringctl, or ""} */
    WARDEN_STOP,       /* with an order */
    WARDEN_UNRECORDED, /* no record has this site; repeated while that is so */
    WARDEN_DISMISS,    /* the ring needs nothing more of it */
};

struct warden_host {
    void *context;
    json_t *(*find)(void *context, const char *key);  /* a new reference to its value, or NULL */
    bool (*is_saved)(void *context, const char *key); /* as it is now, on a quorum's disks */
    void (*tell)(void *context, const char *site, enum warden_word word, const json_t *detail);
    /* Start a coordinator. Returns false to be asked again in the next step. */
    bool (*coordinate)(void *context, uint64_t job);
};

/* The ring, as it is while it works. */
struct warden_ring {
    int self;
    unsigned count;
    const int *ranks; /* of the members, in order */
};

/* Set the first, and leave the rest zero. */
struct warden {
    struct warden_host host;
    LIST_HEAD(, ward) wards;
    uint64_t due_ms;  /* of the next step that has something to do */
    unsigned pending; /* coordinators started here that have no lease yet; counted at each step */
};

void warden_clear(struct warden *warden);

/* Some key of a job's has changed. */
void warden_note_job(struct warden *warden, uint64_t job);

/* The members have changed, or the ring works again. */
void warden_note_view(struct warden *warden);

/* An agent runs on this node, or no longer does. */
void warden_add_site(struct warden *warden, const char *id);
void warden_remove_site(struct warden *warden, const char *id);

/* Call it after every event, and by `due_ms`, but only while the ring works and this node's copy
 * of the registry is the ring's. */
void warden_step(struct warden *warden, uint64_t now_ms, const struct warden_ring *ring);

/* Its daemon is stopping, perhaps for long. Dismiss the agents that only wait for the disk. */
void warden_leave(const struct warden *warden);

#endif

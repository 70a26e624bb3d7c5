/* The dealer: the one daemon that gives out slots, by rewriting the records of queued jobs and of
 * sweeps. Every daemon has one, and the first to find work and no lease takes the lease.
 *
 * It works in *rounds*. It decides from its own copy of the registry, writes what has changed, and
 * then its lease; and decides nothing more until that has come back. So each round sees all earlier
 * ones, whoever dealt them, and the dealer keeps nothing that matters. The lease is
 * {"rank", "round", "waiting": a count of jobs, "turns"}, and guards every write. */
#ifndef JOBS_CORE_DEALER_H
#define JOBS_CORE_DEALER_H

#include "jobs/core/warden.h"

struct dealer_host {
    void *context;
    json_t *(*find)(void *context, const char *key); /* a new reference to its value, or NULL */
    /* These two return at once. What is written is applied in order, if at all. */
    void (*put)(void *context, const char *key, const json_t *value, enum record_keeping keeping,
                const char *guard);
    void (*remove)(void *context, const char *key);
    void (*list)(void *context); /* call dealer_note_change() for every job that has not ended */
    json_t *(*date)(void *context);
};

/* Set the first, and leave the rest zero. */
struct dealer {
    struct dealer_host host;
    uint64_t due_ms; /* of the next step that has something to do */

    json_t *records; /* by key, those that have not ended; NULL while the lease is another's */
    json_t *own;     /* the keys of those that it writes: queued jobs, and sweeps */
    json_t *changed; /* the keys of those that are to be read again */
    json_t *absent;  /* by name: for how long a node with a batch has been out */
    uint64_t stepped_ms;
    uint64_t round;   /* that it waits to see, or 0 */
    uint64_t sent_ms; /* when it wrote that, or asked for the lease */
};

void dealer_clear(struct dealer *dealer);

void dealer_note_change(struct dealer *dealer, const char *key);

/* The members have changed, or the ring works again. */
void dealer_note_view(struct dealer *dealer);

/* As for warden_step(). */
void dealer_step(struct dealer *dealer, uint64_t now_ms, const struct warden_ring *ring);

#endif

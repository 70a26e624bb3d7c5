/* The queue's order: who gets what has come free, and why the others wait.
 *
 * Users take turns, and each one's jobs come by number. A job that does not fit at its turn
 * *reserves* what it will need, and from then on comes before all who do not. Later work may have
 * only the rest, or if it is brief, the gaps that longer work keeps open anyway. */
#ifndef JOBS_CORE_QUEUE_H
#define JOBS_CORE_QUEUE_H

#include "jobs/core/capacity.h"
#include "lib/base/error.h"

enum {
    QUEUE_JOBS_MAX = 4096, /* that wait; a sweep is one */
    QUEUE_PROTOCOL = 3,    /* the level from which there is a dealer */
};

struct queue {
    struct capacity *capacity;
    struct record_source source;
    /* What one round leaves for the next: {"users", the least recently served first, and
     * "reservers", the numbers of jobs, the first to reserve first}. */
    json_t *turns;

    void *context;
    /* A job fits, as the capacity's counts say. This is to take that, and to change the record. */
    void (*start)(void *context, json_t *record);
    /* May be NULL, which lets a round end once nothing is free. */
    void (*waits)(void *context, json_t *record, const struct error *why);
};

/* Whether it is a queued job, or a sweep with tasks to deal. */
bool queue_has(const json_t *record);

/* Deal to those of an array of records that the queue has. */
void queue_deal(const struct queue *queue, const json_t *records);

/* Returns false, with the words for it, if even an idle ring could not run this job. */
bool queue_can_ever_fit(struct capacity *capacity, const json_t *record, struct error *why);

#endif

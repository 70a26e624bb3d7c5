/* The part of a coordinator that serves a job which may restart. It settles doubts, gives a job of
 * one site a spare, and places and starts each later attempt. */
#ifndef JOBS_COORDINATOR_RESTART_H
#define JOBS_COORDINATOR_RESTART_H

#include "jobs/coordinator/custody.h"
#include "jobs/coordinator/elastic.h"

/* Set the first three, and leave the rest zero. */
struct restart {
    struct worlds *worlds;
    struct custody *custody;
    struct elastic *elastic;

    bool unrecorded;     /* an attempt has just ended */
    uint64_t doubt_ms;   /* when the sites are to be called about a failure, or 0 */
    uint64_t doubt_call; /* that call, or 0 */
    uint64_t place_ms;   /* not before */
    uint64_t spare_ms;
};

/* For the life's host. */
void restart_note_crash(struct restart *restart, const char *cause);

/* Returns when to call again. */
uint64_t restart_step(struct restart *restart, uint64_t now_ms);

#endif

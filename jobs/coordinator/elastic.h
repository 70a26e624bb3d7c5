/* The part of a coordinator that serves a libringmpi program: it starts newcomers, and ends the job
 * if a member is lost. It does nothing until the program has called ringmpi_open().
 *
 * A newcomers' world has its "group" in the plan, and is expendable until the roster has news of
 * its admission. With "followed", the plan lists the members that are owed no process. */
#ifndef JOBS_COORDINATOR_ELASTIC_H
#define JOBS_COORDINATOR_ELASTIC_H

#include "jobs/coordinator/worlds.h"

/* Set `worlds` and the roster's job, and leave the rest zero. */
struct elastic {
    struct worlds *worlds;
    struct roster roster;
    uint64_t look_ms;      /* of the next look at it */
    uint64_t census_ms;    /* and at the ring's members */
    uint64_t unhealthy_ms; /* since when it has had no members, or a lost one; or 0 */
    uint64_t guest_out_ms; /* for how long the node of a member from another job has been out */
    bool announced;        /* that nodes are owed a process */
};

void elastic_clear(struct elastic *elastic);

/* Read the roster now, since something is about to be judged by it. */
void elastic_look(struct elastic *elastic);

/* Returns when to call again. */
uint64_t elastic_step(struct elastic *elastic, uint64_t now_ms);

void elastic_process_ended(struct elastic *elastic, const struct job_process *process,
                           const char *failure);

/* Before the next attempt, which has this placement: empty the roster. */
void elastic_forget_attempt(struct elastic *elastic, const struct placement *placement);

/* Clear the roster of a job that is over, unless its guests go on in good order. */
void elastic_finish(struct elastic *elastic);

#endif

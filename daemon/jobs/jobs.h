/* This node's part in the ring's jobs: the host of its warden and its dealer (jobs/core/). The
 * daemon keeps nothing of a job, and reads none of what passes to and from its agents. */
#ifndef DAEMON_JOBS_JOBS_H
#define DAEMON_JOBS_JOBS_H

#include "daemon/jobs/agents.h"
#include "daemon/jobs/machine.h"
#include "daemon/jobs/tethers.h"
#include "jobs/core/dealer.h"

struct jobs {
    /* Set by the owner. */
    struct replica *replica;
    struct agent_setting (*setting)(void *context); /* as it is now */
    void *context;
    struct starters starters;

    struct machine machine;
    struct sockets sockets;
    struct tethers tethers;
    struct warden warden;
    struct dealer dealer;
    sd_event_source *timer;
    uint64_t view;          /* in which all jobs were last looked at, or 0 */
    json_t *depositors;     /* by account: a queued job of its that had not ended then */
    uint64_t since;         /* the view in which this node entered, as of then */
    uint64_t starts_end_ms; /* of the time that this step has for starting processes */
};

/* Pick up the agents and tethers that an earlier daemon has left. */
void jobs_open(struct jobs *jobs, sd_event *loop, const struct offer *offer);

/* Agents go on, unless the node has gone from its ring `for_good`. All zeros may be closed. */
void jobs_close(struct jobs *jobs, bool for_good);

/* As agents_reach(), with the jobs as its context. */
int jobs_reach(void *context, const char *site, bool create, const struct account_name *account,
               struct error *error);

/* A key of the registry has changed; or any may have, if that is NULL. */
void jobs_note_change(struct jobs *jobs, const char *key);

/* Call these after every event, and each beat. */
void jobs_step(struct jobs *jobs);
void jobs_tick(struct jobs *jobs, uint64_t now_ms);

#endif

/* A process's standing with the daemon on its machine: its place on the job's roster, its hold on
 * the node's departure, and the news that ringmpi_sync() must act on.
 *
 * The news is gathered by threads that sleep on connections of their own and never call MPI, so
 * that a sync with nothing to do makes no system call for it. */
#ifndef RINGMPI_PRESENCE_H
#define RINGMPI_PRESENCE_H

#include <pthread.h>
#include <stdatomic.h>

#include "jobs/protocol/roster.h"

struct listener {
    struct ring_client *client; /* the thread's alone; NULL until it is started */
    pthread_t thread;
};

struct presence {
    struct ring_client *client; /* NULL for a job outside any ring */
    uint64_t job;
    struct roster_process self;
    bool guest; /* started apart from the job, so that its coordinator cannot end this process */

    struct listener departure; /* for the node's leave or stop */
    struct listener roster;    /* in the leader and in guests */
    atomic_bool stopping;
    atomic_bool node_is_leaving;
    atomic_bool requests_wait; /* a group wants in, or a member is dismissed */
};

/* Functions that can fail return 0 or RINGMPI_ERING. */

/* Record a libring result as ours. */
int presence_check(int ring_result);

int presence_connect(struct presence *presence);

/* Appear on the roster of `job`, not yet admitted, and hold the node's departure. */
int presence_enter(struct presence *presence, uint64_t job, uint64_t group, int rank);

/* Start following the roster, unless that is under way. */
int presence_follow_roster(struct presence *presence);

/* Come off the roster if `withdraw`, or else be seen as lost. A node that is leaving stays held
 * until the process exits. */
void presence_close(struct presence *presence, bool withdraw);

#endif

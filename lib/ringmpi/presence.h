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

enum departure {
    DEPARTURE_NONE,
    DEPARTURE_FOR_NOW, /* its daemon is stopping */
    DEPARTURE_FOR_GOOD,
};

struct listener {
    struct ring_client *client; /* the thread's alone; NULL until it is started */
    pthread_t thread;
};

struct presence {
    struct ring_client *client; /* NULL for a job outside any ring */
    uint64_t job;
    struct roster_process self;
    int tether; /* once `self` has a node; or -1 */

    struct listener departure; /* for the node's leave or stop */
    struct listener roster;    /* in the leader and in guests */
    atomic_bool stopping;
    _Atomic enum departure node_departure;
    bool stays; /* in spite of the stop of the daemon that `departure` is connected to */
    atomic_bool requests_wait; /* a group wants in, or a member is dismissed */
};

/* Functions that can fail return 0 or RINGMPI_ERING. */

/* Record a libring result as ours. */
int presence_check(int ring_result);

/* Its requests then wait out a restart of the daemon, or a ring without a quorum. */
int presence_connect(struct presence *presence);

/* Appear on the roster of `job`, not yet admitted, and hold the node's departure. */
int presence_enter(struct presence *presence, uint64_t job, uint64_t group, int rank, bool guest);

/* Read the roster, but fail at once if the ring is not there. Returns a RING_E* code. */
int presence_glance(struct presence *presence, struct roster *roster);

/* Let a daemon that is stopping or leaving go, without leaving the job. */
void presence_stay(struct presence *presence);

/* Start following the roster, unless that is under way. */
int presence_follow_roster(struct presence *presence);

/* Come off the roster if `withdraw`, or else be seen as lost. A node that is leaving stays held
 * until the process exits. */
void presence_close(struct presence *presence, bool withdraw);

#endif

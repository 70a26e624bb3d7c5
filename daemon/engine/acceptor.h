/* The accept thread: publishes this node's port, and makes links.
 *
 * A parked MPI_Comm_accept spins, and holds the lock that the worker needs. So the thread sleeps
 * until the supervisors have agreed that both ends are ready, and makes one link at a time. */
#ifndef DAEMON_ENGINE_ACCEPTOR_H
#define DAEMON_ENGINE_ACCEPTOR_H

#include <mpi.h>

#include "daemon/engine/contract.h"

struct link_job {
    struct engine_command command;
    MPI_Comm comm; /* the result, or MPI_COMM_NULL with the reason in `failure` */
    char failure[256];
};

enum acceptor_state {
    ACCEPTOR_STARTING,
    ACCEPTOR_IDLE,
    ACCEPTOR_BUSY,
    ACCEPTOR_DONE,
};

struct acceptor {
    pthread_mutex_t lock; /* guards changes of `state` */
    pthread_cond_t changed;
    _Atomic enum acceptor_state state;
    struct link_job job; /* the thread's while it is STARTING or BUSY, and otherwise the worker's */
    const char *service;
    char port[MPI_MAX_PORT_NAME];
};

/* Start the thread, which ends only with the process, and wait until it has published the port
 * as `service`. Returns false with the reason in job.failure. */
bool acceptor_start(struct acceptor *acceptor, const char *service);

/* Hand over an ACCEPT or CONNECT command, while the thread is idle. It rings the doorbell when
 * done. */
void acceptor_submit(struct acceptor *acceptor, const struct engine_command *command);

/* Take the finished job, if there is one. */
bool acceptor_collect(struct acceptor *acceptor, struct link_job *job);

#endif

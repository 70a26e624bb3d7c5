/* Starting and reaching this node's agents, and its coordinators. Each is in a session of its own,
 * and outlives the daemon. */
#ifndef DAEMON_JOBS_AGENTS_H
#define DAEMON_JOBS_AGENTS_H

#include "daemon/engine/compat/environment.h"
#include "daemon/jobs/sockets.h"
#include "daemon/jobs/starters.h"
#include "jobs/core/warden.h"

/* What they are told of their node. */
struct agent_setting {
    const char *name;
    int32_t rank;
    const char *state_dir; /* both absolute, since a job starts in another directory */
    const char *socket;
    unsigned logs_mib;
    unsigned slots;
    struct mpi_network network;
};

/* What it takes to start one. */
struct agents {
    struct starters *starters;
    struct sockets *sockets;
    struct agent_setting setting;
    struct account_name account; /* whose it is; that counts only if the starters go by account */
};

/* Returns a socket to the agent of a site, or -1 with an error. With `create` that is a new one;
 * otherwise, if the site has gone, it is one that only serves the log. */
int agents_reach(const struct agents *agents, const char *site, bool create, struct error *error);

/* Start the agent of a site that the queue has granted, as a warden's host does. */
void agents_start_granted(const struct agents *agents, const json_t *grant);

/* End what a killed agent has left, and remove its socket. */
void agents_sweep(const struct agents *agents, const char *site);

/* Have the deposits fetched that were made while this node was not in the ring. */
void agents_restock(const struct agents *agents);

/* With `old_orders`, some member has release 0.1.0. */
void agents_start_coordinator(const struct agents *agents, uint64_t job, bool old_orders);

/* `detail` may be NULL. */
void agents_tell(struct socket_watch *watch, enum warden_word word, const json_t *detail);

/* Have every agent end its job, for this reason. */
void agents_give_up(const struct sockets *sockets, const char *reason, bool dismiss);

/* Wait for the children that have ended, but for the engine, which has its own keeper. */
void agents_collect(pid_t engine);

#endif

/* The agents that this node has started for jobs: how many may run, and collecting the ended. */
#ifndef DAEMON_CLUSTER_AGENTS_H
#define DAEMON_CLUSTER_AGENTS_H

#include "daemon/engine/compat/environment.h"

enum {
    AGENTS_MAX = 128,
};

/* All zeros is none. */
struct agents {
    struct {
        pid_t pid;
        bool told;      /* to give up its tasks */
    } list[AGENTS_MAX]; /* not yet collected */
    unsigned count;
};

/* What an agent is told of its node. */
struct agent_setting {
    const char *name;
    int32_t rank;
    const char *state_dir; /* both absolute, since a job starts in another directory */
    const char *socket;
    struct mpi_network network;
};

/* Returns a socket to a new agent, or -1 with an error. */
int agents_start(struct agents *agents, const struct agent_setting *setting, struct error *error);

void agents_collect(struct agents *agents);

/* Have each end its job, because the node has no task left for an engine. Without one, no order to
 * kill a job can reach it. */
void agents_reclaim_tasks(struct agents *agents);

/* Give them a moment to clean up, once their tunnels are cut: systemd kills what outlives the
 * daemon. */
void agents_close(struct agents *agents);

#endif

/* What a job's coordinator, its agents, its processes and ringctl must spell alike. */
#ifndef JOBS_PROTOCOL_JOBS_H
#define JOBS_PROTOCOL_JOBS_H

/* Carries orders, {"job": N, "op": OP, ...}, to all members. */
#define JOBS_CHANNEL "ringd.tools.jobs"

/* With "reason". The coordinator and the agents all obey it. */
#define JOBS_ORDER_KILL "kill"

/* With "group": NUMBER and "nodes": [the rank of each new process's node]. */
#define JOBS_ORDER_GROW "grow"

enum {
    JOBS_REQUEST_TIMEOUT_MS = 10000, /* for an answer from the local daemon */
};

#endif

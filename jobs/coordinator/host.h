/* What a coordinator needs of the process that it is in: tunnels, and new sites. */
#ifndef JOBS_COORDINATOR_HOST_H
#define JOBS_COORDINATOR_HOST_H

#include "jobs/core/life.h"
#include "jobs/protocol/frames.h"
#include "lib/ring/ring.h"

enum supply_result {
    SUPPLY_DONE,
    SUPPLY_FAILED,
    SUPPLY_ELSEWHERE, /* this node does not have the job's copies */
};

/* None of these calls back. */
struct coordinator_host {
    void *context;
    int rank; /* of its own node */
    const char *node;
    int pid;
    /* Open a tunnel, which lasts until coordinator_lose(). Returns whether it could. */
    bool (*open)(void *context, const struct job_site *site);
    void (*send)(void *context, const struct job_site *site, const struct frame *frame);
    /* Make a site on each node, from the AGENT_SUPPLY that it has heard, and set the ids. */
    enum supply_result (*supply)(void *context, const struct ring_member *const *nodes,
                                 char (*ids)[RECORD_ID_SIZE], size_t count, struct error *error);
};

#endif

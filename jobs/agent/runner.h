/* The host of a batch (jobs/core/batch.h): it starts the tasks at its site, as a coordinator would,
 * and notes what came of each. */
#ifndef JOBS_AGENT_RUNNER_H
#define JOBS_AGENT_RUNNER_H

#include "jobs/agent/keeper.h"
#include "jobs/agent/site.h"
#include "jobs/core/batch.h"

/* Call runner_open(), and then fill the supplies. */
struct runner {
    struct site *site;
    const json_t *grant;
    struct supply supply, lines, selection;

    struct batch batch;
    struct keeper keeper;
    struct bytes results; /* with that of the running task, if there is one, last */
    struct result task;   /* that one */
    uint32_t processes;   /* that it has started */
    uint64_t started_ms;
    struct bytes ending; /* the fields of its AGENT_ENDED, until its streams have closed too */
    uint64_t linger_ms;
    uint64_t pause_ms; /* until when it does nothing, after some trouble */
};

void runner_open(struct runner *runner, struct site *site, const json_t *grant);

/* Take what the account has to tell a coordinator. */
void runner_hear(struct runner *runner, const struct frame *frame);

/* Bring the running task's entry in `results` up to date. */
void runner_refresh(struct runner *runner);

/* Give its tasks back, but keep its slot for a while, so that they go elsewhere. */
void runner_refuse(struct runner *runner, const char *trouble);

/* Returns when to call again. */
uint64_t runner_step(struct runner *runner, uint64_t now_ms);

#endif

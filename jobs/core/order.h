/* An order to stop a site: {"signal", "grace_ms"}. If that is because the whole job ends, it also
 * has the job's "state", "status" and "reason", and perhaps the "limit" that it has met. If the
 * site has given up, it has an "error".
 *
 * An agent keeps the first that it gets, so a later coordinator learns why its processes died. */
#ifndef JOBS_CORE_ORDER_H
#define JOBS_CORE_ORDER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "jobs/core/status.h"

/* Where release 0.1.0 broadcasts its own: {"job", "op": "kill", "reason"}. */
#define ORDER_OLD_CHANNEL "ringd.tools.jobs"

enum {
    ORDER_GRACE_MS = 2000,       /* from the signal to SIGKILL, unless a person says otherwise */
    ORDER_TIME_GRACE_MS = 10000, /* the same, at the limit on time */
};

enum job_outcome {
    OUTCOME_DONE, /* nothing has gone wrong */
    OUTCOME_FAILED,
    OUTCOME_KILLED,
    OUTCOME_LOST, /* its foreground ringctl has vanished */
};

enum job_limit {
    LIMIT_NONE,
    LIMIT_TIME,
    LIMIT_MEMORY,
    LIMIT_GRACE, /* only a process meets this, if it may be started again elsewhere */
};

/* As "state" spells it; OUTCOME_DONE if there is none. */
const char *order_state_name(enum job_outcome outcome);
enum job_outcome order_outcome(const json_t *order);

/* As "limit" spells it; LIMIT_NONE is not written. */
const char *order_limit_name(enum job_limit limit);
enum job_limit order_limit(const json_t *order);
void order_set_limit(json_t *order, enum job_limit limit);

/* These return a new object. */
json_t *order_to_end(enum job_outcome outcome, int status, const char *reason, int signal,
                     uint64_t grace_ms);
json_t *order_to_give_up(const char *error);
json_t *order_to_finish(void);

/* Whether it is for a site that has nothing left to run. */
bool order_is_to_finish(const json_t *order);

#endif

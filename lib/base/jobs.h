/* What a job's coordinator, its agents and its processes must spell alike. */
#ifndef BASE_JOBS_H
#define BASE_JOBS_H

/* Carries {"job": N, "op": OP, ...} to all members. Coordinator and agents all obey "kill". */
#define JOBS_CHANNEL "ringd.tools.jobs"

/* The exit statuses that a shell would give. */
enum {
    JOBS_STATUS_CANNOT_RUN = 126,
    JOBS_STATUS_NOT_FOUND = 127,
    JOBS_STATUS_SIGNALLED = 128, /* plus the signal's number */
};

#endif

/* The exit statuses of a job and its processes, as a shell would give them. */
#ifndef JOBS_CORE_STATUS_H
#define JOBS_CORE_STATUS_H

enum {
    JOBS_STATUS_FAILED = 1,     /* for a failure that brings no status of its own */
    JOBS_STATUS_OVERTIME = 124, /* as timeout(1) gives */
    JOBS_STATUS_CANNOT_RUN = 126,
    JOBS_STATUS_NOT_FOUND = 127,
    JOBS_STATUS_SIGNALLED = 128, /* plus the signal's number */
};

#endif

/* What attempts.c lends to the other files of a job's life. */
#ifndef JOBS_CORE_ATTEMPTS_H
#define JOBS_CORE_ATTEMPTS_H

#include "jobs/core/life.h"

/* A job that may restart has had a failure that is no crash. The first such is kept. */
void attempts_doubt(struct life *life, int status, const char *reason);

#endif

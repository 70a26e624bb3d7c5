/* What outcome.c lends to the other files of a job's life. */
#ifndef JOBS_CORE_OUTCOME_H
#define JOBS_CORE_OUTCOME_H

#include <stdarg.h>
#include <stdio.h>

#include "jobs/core/life.h"

/* Fill a struct error from the "..." of the calling function. */
#define FORMAT_WORDS(words, format)                                     \
    do {                                                                \
        va_list arguments;                                              \
        va_start(arguments, format);                                    \
        vsnprintf((words).text, sizeof(words).text, format, arguments); \
        va_end(arguments);                                              \
    } while (0)

/* Report a failure that lets the rest of the job finish. */
void outcome_fail(struct life *life, int status, const char *reason);

/* The failure that follows at once is this limit's doing. That counts if it is the job's first. */
void outcome_blame(struct life *life, enum job_limit limit);

/* Fail and stop a job whose time is up. */
void outcome_time_out(struct life *life, const char *reason);

/* Stop a site, unless it is stopping already. */
void outcome_stop_site(struct life *life, struct job_site *site);

#endif

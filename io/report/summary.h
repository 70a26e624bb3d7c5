/* The answer that a report leads with: how long I/O took, where that went, and who held it up. */
#ifndef IO_REPORT_SUMMARY_H
#define IO_REPORT_SUMMARY_H

#include <jansson.h>
#include <stdbool.h>

/* What a process's time in MPI-IO is made of. */
struct summary_part {
    const char *name;
    const char *field; /* in a row of "times", and in a summary */
    const char *words;
};

enum {
    SUMMARY_PARTS = 7,
};
extern const struct summary_part summary_parts[SUMMARY_PARTS];

/* A new summary of an array of files, or NULL if none of them was timed. Its times are those of the
 * process that spent longest on them, since the job can end no sooner than that does. */
json_t *summary_of(const json_t *files);

/* Whether so much time is worth a user's attention, in a job of that length. */
bool summary_matters(double seconds, double job_seconds);

#endif

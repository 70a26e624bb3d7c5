/* What "ringctl io tune" decides: which sets of hints to try, and whether one has won. */
#ifndef IO_REPORT_TRIALS_H
#define IO_REPORT_TRIALS_H

#include <jansson.h>
#include <stdbool.h>

enum {
    TRIALS_REPEATS_MIN = 5, /* for chance to pass trials_is_gain() once in 252 times at most */
};

/* A new array of at most `limit` objects of hints that a report suggests, the likeliest first. */
json_t *trials_suggest(const json_t *report, size_t limit);

/* Of an array of seconds that is not empty. */
double trials_median(const json_t *seconds);

/* Whether every run with some hints beat every run without them, the median by a tenth or more,
 * and by enough to matter in a job of that length. */
bool trials_is_gain(const json_t *without, const json_t *with, double job_seconds);

#endif

/* One traced run of a program with some hints, for "ringctl io tune". */
#ifndef CTL_IO_TRIAL_H
#define CTL_IO_TRIAL_H

#include "ctl/job/options.h"

struct trial {
    char **options; /* for "ringctl run"; the words are borrowed */
    size_t option_count;
    char **program;
    char *own_hints; /* the text of the ROMIO_HINTS file that the job would have had, or NULL */
};

void trial_add_option(struct trial *trial, char *word);

/* Set `own_hints`. Returns the exit status, after reporting any failure. */
int trial_read_hints(struct trial *trial, const struct job_spec *spec);

/* The text of a ROMIO_HINTS file with `hints` ahead of the job's own. Release it with free(). */
char *trial_hints_text(const struct trial *trial, json_t *hints);

/* Run the job to its end, without its input and output. `hints` may be NULL. Returns a new report,
 * or NULL after the failure has been reported. If the job is interrupted, ringctl exits. */
json_t *trial_run(const struct trial *trial, json_t *hints);

void trial_clear(struct trial *trial);

#endif

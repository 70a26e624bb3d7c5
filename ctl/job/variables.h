/* The caller's variables that go to a job, as fields "env". */
#ifndef CTL_JOB_VARIABLES_H
#define CTL_JOB_VARIABLES_H

#include "jobs/protocol/fields.h"

/* Add what `option` was given: NAME=TEXT, a NAME that is set here, or a pattern such as OMP_*. A
 * bad one exits with CTL_USAGE. */
void variables_add(struct bytes *fields, const char *option, const char *text);

/* Add all but those that belong to this machine, login or job. */
void variables_add_all(struct bytes *fields);

/* On a terminal, name the settings that a job is likely to miss. */
void variables_point_out(const struct bytes *fields);

#endif

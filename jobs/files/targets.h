/* The places where an intake can put what it receives. */
#ifndef JOBS_FILES_TARGETS_H
#define JOBS_FILES_TARGETS_H

#include "jobs/files/intake.h"

/* A folder in the depot, which the intake's copies hold. The opening is a set-up. A file is not
 * lacking if the cache has it, or the caller's directory. */
extern const struct intake_target target_site;

/* The same, and the folder then becomes a deposit. */
extern const struct intake_target target_deposit;

/* Any path. The opening has the fields of AGENT_PUT. */
extern const struct intake_target target_path;

#endif

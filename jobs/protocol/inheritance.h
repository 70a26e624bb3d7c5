/* What a job's processes inherit from whoever starts it, besides variables: resource limits, the
 * mask for new files, and niceness. */
#ifndef JOBS_PROTOCOL_INHERITANCE_H
#define JOBS_PROTOCOL_INHERITANCE_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* Add this process's, as the fields umask, nice and limit... */
void inheritance_describe(struct bytes *fields);

/* Take them on, as far as this process may. */
void inheritance_apply(const struct bytes *fields);

/* Whether that would fall short in a way worth these words. */
bool inheritance_falls_short(const struct bytes *fields, struct error *words);

#endif

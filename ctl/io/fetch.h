/* Fetching a traced job's report from the registry. */
#ifndef CTL_IO_FETCH_H
#define CTL_IO_FETCH_H

#include <jansson.h>

/* A new report of the latest traced job that `wanted`, a number or a name, fits; NULL fits all.
 * Returns NULL after reporting why there is none. */
json_t *io_fetch_report(const char *wanted);

#endif

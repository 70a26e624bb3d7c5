/* Whether the MPICH that this program is linked to can make a link. Having the functions does not
 * tell: some builds open a port and then fail to accept. Call these before MPI_Init. */
#ifndef DAEMON_ENGINE_PROBE_H
#define DAEMON_ENGINE_PROBE_H

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

/* Write its version and device, as in "MPICH 5.0.2 (ch4:ofi)". */
void probe_describe(char *text, size_t size);

/* False for a build that is known to work: 5.0.2 or later, with ch4:ofi. */
bool probe_is_needed(void);

/* Link child processes on loopback, the way that engines link, and pass messages. The caller
 * must have only one thread. Returns 0, or -1 with an error that names the call that failed. */
int probe_run(struct error *error);

#endif

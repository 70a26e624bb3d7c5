/* Whether the MPICH that this program is linked to can make a link. Having the functions does not
 * tell: some builds open a port and then fail to accept. Call it before MPI_Init. */
#ifndef DAEMON_ENGINE_PROBE_H
#define DAEMON_ENGINE_PROBE_H

#include "lib/base/error.h"

/* Link child processes on loopback, the way that engines link, and pass full frames. The
 * caller must have only one thread. Returns 0, or -1 with an error that names the call
 * that failed. */
int probe_run(struct error *error);

#endif

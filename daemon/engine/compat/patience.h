/* An MPI_Comm_connect that is free of the limit on retries. Sends must give up on a dead peer
 * within a few polls, but a new connection needs longer. Nor can the call be repeated: each failure
 * uses up one of MPICH's 100 places for a connecting peer, and it crashes when none is left. So the
 * call retries without limit, and the supervisor keeps the time.
 *
 * Needs: that MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY can be written through MPI_T, that MPICH reads it
 * afresh at each send, and that -1 is no limit.
 * If not: without the variable, the engine exits as unfit. If writing it has no effect, links fail
 * in MPI_Comm_connect, the more often the slower the network. */
#ifndef DAEMON_ENGINE_COMPAT_PATIENCE_H
#define DAEMON_ENGINE_COMPAT_PATIENCE_H

#include <mpi.h>
#include <stdbool.h>

/* Call it once, after MPI_Init. Returns false if this MPICH has no such limit. */
bool patience_init(void);

/* MPI_Comm_connect, from one thread at a time. */
int patient_connect(const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *link);

#endif

/* Preloaded into every MPI job, so that its coordinator learns how each process leaves MPI.
 *
 * MPICH puts off PMI's "finalize" until exit(), so _exit() after MPI_Finalize would look like a
 * desertion. MPI_Abort only sends its request, and returns; and on a communicator of one it calls
 * exit() with its code, which may be 0, and tells nobody.
 *
 * Needs: that MPICH is a shared library called libmpi.so.12, and takes a second "finalize".
 * If not: those faults show, as in release 0.1.0. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/engine/compat/real.h"

/* A communicator may be an int or a pointer, by the MPI that the program has. */
int MPI_Abort(uintptr_t comm, int code);
int PMPI_Abort(uintptr_t comm, int code);
int MPI_Finalize(void);
int PMPI_Finalize(void);

static int abort_code;
static bool finalized;

/* So that Yama lets "ringctl ps" read the stack of a program that a script has started. */
__attribute__((constructor)) static void allow_inspection(void)
{
    const char *agent = getenv("RING_AGENT");
    if (agent != NULL)
        prctl(PR_SET_PTRACER, strtol(agent, NULL, 10));
}

/* A process that a rank has started may have closed the descriptor, and opened a file in its place.
 */
static bool tell(const char *line)
{
    const char *fd = getenv("PMI_FD");
    struct ucred peer;
    const char *agent = getenv("RING_AGENT");
    return fd != NULL && strcmp(fd, "3") == 0 && agent != NULL &&
           getsockopt(3, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.pid == strtol(agent, NULL, 10) && send(3, line, strlen(line), MSG_NOSIGNAL) > 0;
}

static void end_as_aborted(void)
{
    char line[64];
    snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", abort_code);
    fflush(NULL);
    tell(line);
    _exit((abort_code & 0xff) != 0 ? abort_code : 1);
}

static int abort_by(const char *name, uintptr_t comm, int code)
{
    int (*function)(uintptr_t, int) = real_symbol(name);
    abort_code = code;
    atexit(end_as_aborted);
    if (function != NULL)
        function(comm, code);
    end_as_aborted();
    return 0;
}

static int finalize_by(const char *name)
{
    int (*function)(void) = real_symbol(name);
    int result = function != NULL ? function() : 0;
    if (result != 0 || finalized || !tell("cmd=finalize\n"))
        return result;
    finalized = true;
    for (char byte = 0; byte != '\n' && read(3, &byte, 1) == 1;)
        continue;
    return 0;
}

int MPI_Abort(uintptr_t comm, int code)
{
    return abort_by("MPI_Abort", comm, code);
}

int PMPI_Abort(uintptr_t comm, int code)
{
    return abort_by("PMPI_Abort", comm, code);
}

int MPI_Finalize(void)
{
    return finalize_by("MPI_Finalize");
}

int PMPI_Finalize(void)
{
    return finalize_by("PMPI_Finalize");
}

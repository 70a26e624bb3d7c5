/* Preloaded into a job whose nodes may share a host name: while MPI starts, it takes the node's
 * name for the host's. The program, and MPI_Get_processor_name, still get the real one.
 *
 * A process tells its own world's nodes apart by PMI, but those of other worlds by the host names
 * that they read at start. If two nodes have one name, the processes of a merged communicator
 * disagree on who shares a machine, choose different algorithms, and hang in a collective.
 *
 * Needs: that libmpi itself calls gethostname for this, before MPI_Initialized is true.
 * If not: that hang, in jobs that grow or spawn across nodes with one host name. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/engine/compat/caller.h"

/* Whether this address is in an MPI library that has not finished MPI_Init. */
static bool is_mpi_starting(const void *caller)
{
    void *symbol = caller_symbol(caller, "PMPI_Initialized");
    int initialized = 1;
    if (symbol != NULL)
        ((int (*)(int *))symbol)(&initialized);
    return !initialized;
}

int gethostname(char *name, size_t len)
{
    struct utsname host;
    uname(&host);
    const char *node = getenv("RING_NODE");
    if (node == NULL || !is_mpi_starting(__builtin_return_address(0)))
        node = host.nodename;
    if ((size_t)snprintf(name, len, "%s", node) < len)
        return 0;
    errno = ENAMETOOLONG;
    return -1;
}

/* The environment variables that steer MPICH and libfabric. Nothing here links MPI.
 *
 * Needs: that MPICH, libfabric, UCX and hwloc still read the variables named in environment.c.
 * If not: they ignore a name that they do not know, without a word. What then goes wrong is said
 * beside each variable. */
#ifndef DAEMON_ENGINE_COMPAT_ENVIRONMENT_H
#define DAEMON_ENGINE_COMPAT_ENVIRONMENT_H

#include "daemon/helper.h"
#include "lib/base/address.h"

enum {
    ENVIRONMENT_PMI_FD = 4,            /* where an engine must find its PMI server */
    ENVIRONMENT_INJECT_BYTES = 131072, /* the longest message that an engine may send */
};

/* Where a node's MPI processes listen. */
struct mpi_network {
    char interface[IF_NAMESIZE];
    struct address address;       /* the node's own, on that interface */
    unsigned port_low, port_high; /* 0 for any port */
};

/* Make MPI use TCP on that network, in the helper and in whatever it starts. */
void environment_for_network(struct helper *helper, const struct mpi_network *network);

/* The same, and all else that an engine needs. */
void environment_for_engine(struct helper *helper, const struct mpi_network *network);

#endif

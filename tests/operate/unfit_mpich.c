/* Preloaded, this turns a working MPICH into one that opens a port and cannot accept. It claims
 * the version and device in the variables UNFIT_VERSION and UNFIT_DEVICE. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int MPI_Get_library_version(char *version, int *resultlen)
{
    *resultlen =
        snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "MPICH Version:\t%s\nMPICH Device:\t%s\n",
                 getenv("UNFIT_VERSION"), getenv("UNFIT_DEVICE"));
    return MPI_SUCCESS;
}

int MPI_Comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm *newcomm)
{
    (void)port_name;
    (void)info;
    (void)root;
    (void)comm;
    (void)newcomm;
    _Exit(1);
}

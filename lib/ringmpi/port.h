/* MPI_Comm_accept and MPI_Comm_connect that return even if the other side has died. */
#ifndef RINGMPI_PORT_H
#define RINGMPI_PORT_H

#include <mpi.h>

enum {
    PORT_ACCEPT_TIMEOUT_S = 3,
};

/* Collective over `comm`, which returns errors and has the port's end at rank 0. They return the
 * intercommunicator, or MPI_COMM_NULL. One side may succeed where the other does not. */
MPI_Comm port_accept(const char *port, MPI_Comm comm);
MPI_Comm port_connect(const char *port, MPI_Comm comm);

#endif

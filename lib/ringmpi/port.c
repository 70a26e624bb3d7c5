/* Deadlines for accept and connect. The "timeout" key covers their waits, but not a send to a
 * process that has died, which MPICH retries for ever unless a control variable limits it. */
#include "lib/ringmpi/port.h"

#include <stdio.h>

enum {
    CONNECT_TIMEOUT_S = PORT_ACCEPT_TIMEOUT_S + 2, /* so that the job gives up first */

    /* A retry on a dead peer takes about 25 microseconds. The accepting side sends only on
     * connections that exist; the other must also allow for making one. */
    ACCEPT_RETRIES = 2000,
    CONNECT_RETRIES = 500000,
};

typedef int meeting(const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *inter);

/* Returns the limit that was in force. */
static int swap_retry_limit(int limit)
{
    int before = -1, level, index, count;
    MPI_T_cvar_handle handle;
    MPI_Query_thread(&level);
    if (MPI_T_init_thread(level, &level) != MPI_SUCCESS)
        return before;
    if (MPI_T_cvar_get_index("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY", &index) == MPI_SUCCESS &&
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS) {
        MPI_T_cvar_read(handle, &before);
        MPI_T_cvar_write(handle, &limit);
        MPI_T_cvar_handle_free(&handle);
    }
    MPI_T_finalize();
    return before;
}

/* Have rank 0 connect to its own group now, so that the limit can only strike the other side. */
static void greet_own_group(MPI_Comm comm, int rank)
{
    int size;
    MPI_Comm_size(comm, &size);
    for (int peer = 1; rank == 0 && peer < size; peer++)
        MPI_Send(NULL, 0, MPI_BYTE, peer, 0, comm);
    if (rank != 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
}

static MPI_Comm meet(meeting *call, const char *port, MPI_Comm comm, int timeout_s, int retries)
{
    char timeout[16];
    snprintf(timeout, sizeof(timeout), "%d", timeout_s);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", timeout);

    int rank;
    MPI_Comm_rank(comm, &rank);
    greet_own_group(comm, rank);
    int before = rank == 0 ? swap_retry_limit(retries) : 0;
    MPI_Comm inter;
    int result = call(port, info, 0, comm, &inter);
    if (rank == 0)
        swap_retry_limit(before);
    MPI_Info_free(&info);
    return result == MPI_SUCCESS ? inter : MPI_COMM_NULL;
}

MPI_Comm port_accept(const char *port, MPI_Comm comm)
{
    return meet(MPI_Comm_accept, port, comm, PORT_ACCEPT_TIMEOUT_S, ACCEPT_RETRIES);
}

MPI_Comm port_connect(const char *port, MPI_Comm comm)
{
    return meet(MPI_Comm_connect, port, comm, CONNECT_TIMEOUT_S, CONNECT_RETRIES);
}

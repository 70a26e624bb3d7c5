/* Tells whether an MPICH can link two separately started programs. "accept" prints a port name and
 * waits there; "connect PORT" dials it. Any MPI error aborts, so status 0 from both is a pass. */
#include <mpi.h>
#include <stdio.h>

enum {
    GREETING = 7470
};

int main(int argc, char **argv)
{
    int threading = MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);

    MPI_Comm link = MPI_COMM_NULL;
    if (argc > 2) {
        MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    } else {
        char port[MPI_MAX_PORT_NAME];
        MPI_Open_port(MPI_INFO_NULL, port);
        puts(port);
        fflush(stdout);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    }

    int sent = GREETING;
    int received = 0;
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&link);
    MPI_Finalize();
    return threading != MPI_THREAD_MULTIPLE || received != GREETING;
}

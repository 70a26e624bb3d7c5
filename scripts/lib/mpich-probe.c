/* Tells whether an MPICH can link separately started programs, as ringd's engine does. "accept"
 * prints a port name and takes two peers there; "connect PORT" is one of them. Any MPI error
 * aborts, so status 0 from all three is a pass. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    GREETING = 7470,
};

static bool greet(MPI_Comm link)
{
    int sent = GREETING;
    int received = 0;
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    return received == GREETING;
}

int main(int argc, char **argv)
{
    int threading = MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
    bool works = threading == MPI_THREAD_MULTIPLE;
    MPI_Info timeout = MPI_INFO_NULL;
    MPI_Info_create(&timeout);
    MPI_Info_set(timeout, "timeout", "25");

    MPI_Comm links[2];
    int count = argc > 2 ? 1 : 2;
    char port[MPI_MAX_PORT_NAME];
    if (argc <= 2) {
        MPI_Open_port(MPI_INFO_NULL, port);
        puts(port);
        fflush(stdout);
    }
    for (int i = 0; i < count; i++) {
        if (argc > 2)
            MPI_Comm_connect(argv[2], timeout, 0, MPI_COMM_SELF, &links[i]);
        else
            MPI_Comm_accept(port, timeout, 0, MPI_COMM_SELF, &links[i]);
        works = greet(links[i]) && works;
    }

    for (int i = 0; i < count; i++)
        MPI_Comm_disconnect(&links[i]);
    MPI_Info_free(&timeout);
    MPI_Finalize();
    return !works;
}

/* A second PMPI profiler, in the manner of Darshan. It prints the name of each call that
 * it sees. */
#include <mpi.h>
#include <stdio.h>

#pragma GCC visibility push(default)

int MPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    puts(__func__);
    return PMPI_File_open(comm, filename, amode, info, fh);
}

int MPI_File_write_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
                       MPI_Status *status)
{
    puts(__func__);
    return PMPI_File_write_all(fh, buf, count, datatype, status);
}

int MPI_File_close(MPI_File *fh)
{
    puts(__func__);
    return PMPI_File_close(fh);
}

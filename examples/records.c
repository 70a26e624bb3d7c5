/* Updates one small field in each large record of a file, collectively. With ROMIO's default hints
 * that reads and writes back every record whole.
 *
 *     ringctl run -n 4 --trace-io --copy -- ./records /shared/out && ringctl io
 */
#include <mpi.h>
#include <stdio.h>

enum {
    FIELD_BYTES = 4096,
    RECORD_BYTES = 256 * 1024,
    RECORDS = 256, /* of each rank */
    STEPS = 10,
};

int main(int argc, char **argv)
{
    static char fields[RECORDS * FIELD_BYTES];
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File file;
    if (argc != 2 || MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR,
                                   MPI_INFO_NULL, &file) != MPI_SUCCESS) {
        fputs("usage: records FILE, which every rank can write\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);

    /* The ranks take the records in turn. */
    MPI_Datatype mine;
    MPI_Type_vector(RECORDS, FIELD_BYTES, ranks * RECORD_BYTES, MPI_BYTE, &mine);
    MPI_Type_commit(&mine);
    MPI_File_set_view(file, (MPI_Offset)rank * RECORD_BYTES, MPI_BYTE, mine, "native",
                      MPI_INFO_NULL);
    for (int step = 0; step < STEPS; step++)
        MPI_File_write_at_all(file, 0, fields, sizeof fields, MPI_BYTE, MPI_STATUS_IGNORE);

    MPI_Type_free(&mine);
    MPI_File_close(&file);
    return MPI_Finalize();
}

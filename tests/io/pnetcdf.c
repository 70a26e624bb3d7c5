/* Writes and reads a variable with PnetCDF: collectively, unless a second argument follows the
 * file's name. Ranks own columns. libraries.py builds it, where PnetCDF is at hand. */
#if __has_include(<pnetcdf.h>)
#include <fcntl.h>
#include <pnetcdf.h>
#include <unistd.h>

enum {
    ROWS = 60,
    COLUMNS = 7, /* of each rank */
};

static int mark(off_t number)
{
    int null = open("/dev/null", O_RDONLY);
    return pread(null, &(char){ 0 }, 1, number) != 0 || close(null) != 0;
}

int main(int argc, char **argv)
{
    static int data[ROWS * COLUMNS];
    int rank, ranks, file, variable, dimensions[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "nc_driver", "mpiio");
    const MPI_Offset start[] = { 0, COLUMNS * rank }, count[] = { ROWS, COLUMNS };
    int failed = ncmpi_create(MPI_COMM_WORLD, argv[1], NC_CLOBBER, info, &file) ||
                 ncmpi_def_dim(file, "y", ROWS, &dimensions[0]) ||
                 ncmpi_def_dim(file, "x", COLUMNS * ranks, &dimensions[1]) ||
                 ncmpi_def_var(file, "v", NC_INT, 2, dimensions, &variable) || ncmpi_enddef(file);
    if (argc > 2)
        failed = failed || ncmpi_begin_indep_data(file) ||
                 ncmpi_put_vara_int(file, variable, start, count, data) ||
                 ncmpi_get_vara_int(file, variable, start, count, data);
    else
        failed = failed || mark(1) || ncmpi_put_vara_int_all(file, variable, start, count, data) ||
                 mark(2) || ncmpi_get_vara_int_all(file, variable, start, count, data) || mark(0);
    failed = failed || ncmpi_close(file);
    MPI_Finalize();
    return failed;
}
#endif

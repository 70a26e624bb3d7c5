/* libringmpi's answers at their edges. Two ranks on two hosts run it on the file that is named. */
#include <ringmpi.h>
#include <stdio.h>

static int failures;

#define EXPECT(condition) \
    (void)((condition) || (failures++, fprintf(stderr, "line %d: %s\n", __LINE__, #condition)))

static int aggregator_of(const struct ringmpi_io *io, MPI_Offset offset)
{
    int rank;
    int result = ringmpi_io_aggregator_of(io, 100, 1099, offset, &rank);
    return result ? result : rank;
}

static void set_hint(MPI_File file, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_File file;
    MPI_Comm reversed;
    struct ringmpi_io *io;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);

    EXPECT(ringmpi_io_open(reversed, file, &io) == RINGMPI_EINVAL && io == NULL);
    EXPECT(ringmpi_io_open(MPI_COMM_WORLD, rank ? file : MPI_FILE_NULL, &io) == RINGMPI_EINVAL);
    EXPECT(ringmpi_io_open(MPI_COMM_WORLD, file, &io) == 0);
    EXPECT(aggregator_of(io, 599) == 0 && aggregator_of(io, 600) == 1);
    EXPECT(aggregator_of(io, 99) == RINGMPI_EINVAL && aggregator_of(io, 1100) == RINGMPI_EINVAL);
    set_hint(file, "striping_unit", "512");
    EXPECT(aggregator_of(io, 511) == 0 && aggregator_of(io, 512) == 1);
    set_hint(file, "romio_cb_pfr", "enable");
    EXPECT(aggregator_of(io, 512) == RINGMPI_EUNMODELLED);
    set_hint(file, "romio_cb_pfr", "disable"); /* or ROMIO crashes in closing an unused file */

    ringmpi_io_close(io);
    MPI_File_close(&file);
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return failures != 0;
}

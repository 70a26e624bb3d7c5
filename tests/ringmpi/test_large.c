/* Shares and displacements past 2 GiB. It needs 7 GiB of memory, so it is built with the tests but
 * run by hand, with 3 processes. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "lib/base/util.h"

#define LARGE (((size_t)1 << 31) + 4099)

/* The period is prime, so that a share that lands in the wrong place differs. */
static char byte_at(size_t index)
{
    return (char)(1 + index % 251);
}

static char *make_bytes(bool is_root, size_t count)
{
    char *bytes = calloc(is_root ? count + 1 : 1, 1);
    EXPECT(bytes);
    for (size_t i = 0; is_root && i < count; i++)
        bytes[i] = byte_at(i);
    return bytes;
}

static void expect_bytes(const char *bytes, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        EXPECT(bytes[i] == byte_at(first + i));
}

static void round_trip(MPI_Comm comm, int root, const size_t *counts, size_t total, size_t share)
{
    bool is_root = rank_in(MPI_COMM_WORLD) == 0;
    struct ringmpi_share mine, whole;
    char *bytes = make_bytes(is_root, total);
    EXPECT(ringmpi_scatter(bytes, total, counts, MPI_CHAR, root, comm, &mine) == 0);
    free(bytes);
    EXPECT(mine.count == share);
    expect_bytes(mine.data, mine.first, mine.count);
    EXPECT(ringmpi_gather(mine.data, mine.count, MPI_CHAR, root, comm, &whole) == 0);
    EXPECT(whole.count == (is_root ? total : 0));
    expect_bytes(whole.data, 0, whole.count);
    free(whole.data);
    free(mine.data);
}

static void items(void)
{
    const size_t counts[] = { 0, LARGE, 7 };
    int rank = rank_in(MPI_COMM_WORLD);
    round_trip(MPI_COMM_WORLD, 0, counts, LARGE + 7, counts[rank]);
    MPI_Comm inter = make_intercomm(1, 2);
    round_trip(inter, rank == 0 ? MPI_ROOT : 0, counts + 1, LARGE + 7, counts[rank]);
    MPI_Comm_free(&inter);
}

static void one_string(void)
{
    int rank = rank_in(MPI_COMM_WORLD);
    char *text = make_bytes(rank == 0, LARGE);
    struct ringmpi_share mine;
    EXPECT(ringmpi_scatter_strings((const char *[]){ "", text, "end" }, 3, NULL, 0, MPI_COMM_WORLD,
                                   &mine) == 0);
    free(text);
    EXPECT(mine.count == 1 && strlen(mine.strings[0]) == (size_t[]){ 0, LARGE, 3 }[rank]);
    if (rank == 1)
        expect_bytes(mine.strings[0], 0, LARGE);
    free(mine.data);
}

static void columns(void)
{
    const size_t rows = 3, width = LARGE / sizeof(long) / 2;
    long *matrix = calloc(rank_in(MPI_COMM_WORLD) == 0 ? rows * width : 1, sizeof(long));
    EXPECT(matrix);
    for (size_t i = 0; rank_in(MPI_COMM_WORLD) == 0 && i < rows * width; i++)
        matrix[i] = (long)i;
    struct ringmpi_share mine;
    EXPECT(ringmpi_scatter_columns(matrix, rows, width, (size_t[]){ 1, width - 2, 1 }, MPI_LONG, 0,
                                   MPI_COMM_WORLD, &mine) == 0);
    free(matrix);
    EXPECT(mine.rows == rows && mine.count > 0);
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < mine.count; j++)
            EXPECT(((long *)mine.data)[i * mine.count + j] == (long)(i * width + mine.first + j));
    }
    free(mine.data);
}

int main(void)
{
    static const struct mpi_test tests[] = { MPI_TEST(items), MPI_TEST(one_string),
                                             MPI_TEST(columns) };
    return harness_run(tests, COUNT_OF(tests));
}

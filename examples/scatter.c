/* Scatter strings, structs and the columns of a matrix, none of which need divide evenly, work on
 * the shares, and gather them again.
 *
 *     ringctl run -n 3 --copy -- ./scatter */
#include <ctype.h>

#include "example.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* There is padding after `label` and after `charge`. */
struct particle {
    char label;
    double position[2];
    short charge;
};

static void shout(MPI_Comm comm)
{
    static const char *const words[] = { "a", "ring", "", "of unequal", "strings" };
    struct ringmpi_share mine, all;
    check(ringmpi_scatter_strings(words, COUNT_OF(words), NULL, 0, comm, &mine));
    for (size_t i = 0; i < mine.count; i++) {
        for (char *letter = mine.strings[i]; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
    }
    check(ringmpi_gather_strings((const char *const *)mine.strings, mine.count, 0, comm, &all));
    for (size_t i = 0; i < all.count; i++)
        printf("string %zu: \"%s\"\n", i, all.strings[i]);
    free(all.data);
    free(mine.data);
}

static void drift(MPI_Comm comm)
{
    static const struct particle particles[] = {
        { 'p', { 0, 1 }, 1 }, { 'e', { 2, 3 }, -1 }, { 'n', { 4, 5 }, 0 }, { 'a', { 6, 7 }, 2 }
    };
    const struct ringmpi_field fields[] = {
        RINGMPI_FIELD(struct particle, label, MPI_CHAR),
        RINGMPI_FIELD(struct particle, position, MPI_DOUBLE),
        RINGMPI_FIELD(struct particle, charge, MPI_SHORT),
    };
    MPI_Datatype type;
    check(ringmpi_struct_type(fields, COUNT_OF(fields), sizeof(struct particle), &type));

    struct ringmpi_share mine, all;
    check(ringmpi_scatter(particles, COUNT_OF(particles), NULL, type, 0, comm, &mine));
    struct particle *share = mine.data;
    for (size_t i = 0; i < mine.count; i++)
        share[i].position[0] += 0.5 * share[i].charge;
    check(ringmpi_gather(share, mine.count, type, 0, comm, &all));
    const struct particle *moved = all.data;
    for (size_t i = 0; i < all.count; i++)
        printf("particle %c: %g %g\n", moved[i].label, moved[i].position[0], moved[i].position[1]);
    free(all.data);
    free(mine.data);
    MPI_Type_free(&type);
}

static void sum_down_columns(MPI_Comm comm)
{
    static const int matrix[2][4] = { { 1, 2, 3, 4 }, { 10, 20, 30, 40 } };
    struct ringmpi_share mine, all;
    check(ringmpi_scatter_columns(matrix, 2, 4, NULL, MPI_INT, 0, comm, &mine));
    int *cells = mine.data;
    for (size_t i = mine.count; i < mine.rows * mine.count; i++)
        cells[i] += cells[i - mine.count];
    check(ringmpi_gather_columns(cells, mine.rows, mine.count, MPI_INT, 0, comm, &all));
    for (size_t i = 0; i < all.rows; i++) {
        printf("row %zu:", i);
        for (size_t j = 0; j < all.count; j++)
            printf(" %d", ((const int *)all.data)[i * all.count + j]);
        printf("\n");
    }
    free(all.data);
    free(mine.data);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    shout(MPI_COMM_WORLD);
    drift(MPI_COMM_WORLD);
    sum_down_columns(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}

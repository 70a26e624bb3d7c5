/* The heat equation on a cylinder, by Jacobi steps, on as many processes as there are just now.
 *
 *     ringctl run --elastic --restart 9 --copy -- ./heat [-r ROWS] [-c COLUMNS] [-s STEPS]
 *
 * It stops after STEPS, or with -u FILE once that exists. After each round of steps it saves, and
 * pauses for -p MS. With -1 it runs serially, without MPI. Every cell is computed by the same
 * expression wherever it lives, so the checksum does not depend on who came, went or crashed.
 * -o FILE writes the cells. */
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "example.h"

enum {
    STEPS_PER_ROUND = 10,
};

struct options {
    int rows, columns, steps, pause_ms;
    const char *until, *output;
    bool serial;
};

/* A band of whole rows, between two halo rows that copy the neighbours' edges. */
struct band {
    int rows, columns;
    double *cells, *next;
};

static double *row(const struct band *band, int index)
{
    return band->cells + (ptrdiff_t)(index + 1) * band->columns;
}

static struct band band_create(int rows, int columns)
{
    size_t count = (size_t)(rows + 2) * (size_t)columns;
    return (struct band){ rows, columns, allocate(count, sizeof(double)),
                          allocate(count, sizeof(double)) };
}

static void band_destroy(struct band *band)
{
    free(band->cells);
    free(band->next);
}

static void heat_unevenly(struct band *band, int first_row)
{
    for (int i = 0; i < band->rows; i++) {
        for (int j = 0; j < band->columns; j++)
            row(band, i)[j] = (first_row + i) + ((first_row + i) * 37 + j * 11) % 101;
    }
}

/* The ends of the cylinder are insulated. */
static void step(struct band *band)
{
    int last = band->columns - 1;
    for (int i = 0; i < band->rows; i++) {
        const double *above = row(band, i - 1), *here = row(band, i), *below = row(band, i + 1);
        double *next = band->next + (here - band->cells);
        for (int j = 0; j <= last; j++) {
            double around = above[j] + below[j] + here[j ? j - 1 : j] + here[j < last ? j + 1 : j];
            next[j] = here[j] + 0.2 * (around - 4 * here[j]);
        }
    }
    double *old = band->cells;
    band->cells = band->next;
    band->next = old;
}

static void report(const struct options *options, int steps, const double *cells)
{
    size_t size = (size_t)options->rows * (size_t)options->columns * sizeof(double);
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)cells)[i]) * 0x100000001b3;
    printf("result: %d steps, checksum %016" PRIx64 "\n", steps, hash);
    if (!options->output)
        return;
    FILE *file = fopen(options->output, "wb");
    if (!file || fwrite(cells, 1, size, file) != size || fclose(file) != 0) {
        perror(options->output);
        exit(1);
    }
}

static void solve_serially(const struct options *options)
{
    struct band band = band_create(options->rows, options->columns);
    size_t row_size = (size_t)band.columns * sizeof(double);
    heat_unevenly(&band, 0);
    for (int i = 0; i < options->steps; i++) {
        memcpy(row(&band, -1), row(&band, band.rows - 1), row_size);
        memcpy(row(&band, band.rows), row(&band, 0), row_size);
        step(&band);
    }
    report(options, options->steps, row(&band, 0));
    band_destroy(&band);
}

static void exchange_halos(const struct ringmpi *job, struct band *band)
{
    enum {
        RIGHTWARD,
        LEFTWARD,
    };
    struct ringmpi_link left = ringmpi_neighbour(job, RINGMPI_LEFT);
    struct ringmpi_link right = ringmpi_neighbour(job, RINGMPI_RIGHT);
    int count = band->columns, last = band->rows - 1;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(row(band, -1), count, MPI_DOUBLE, left.peer, RIGHTWARD, left.comm, &requests[0]);
    MPI_Irecv(row(band, last + 1), count, MPI_DOUBLE, right.peer, LEFTWARD, right.comm,
              &requests[1]);
    MPI_Isend(row(band, last), count, MPI_DOUBLE, right.peer, RIGHTWARD, right.comm, &requests[2]);
    MPI_Isend(row(band, 0), count, MPI_DOUBLE, left.peer, LEFTWARD, left.comm, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

struct range {
    int first, end;
};

/* The rows of one rank among `size`; none for the rank -1. */
static struct range rows_of(int rows, int size, int rank)
{
    if (rank < 0)
        return (struct range){ 0, 0 };
    if (size > rows)
        die("there are more processes than rows; raise -r");
    return (struct range){ (int)ringmpi_even_share((size_t)rows, size, rank),
                           (int)ringmpi_even_share((size_t)rows, size, rank + 1) };
}

/* How many cells two ranges share, and where they start within `mine`. */
static void overlap(struct range mine, struct range theirs, int columns, int *count, int *offset)
{
    int first = mine.first > theirs.first ? mine.first : theirs.first;
    int end = mine.end < theirs.end ? mine.end : theirs.end;
    *count = first < end ? (end - first) * columns : 0;
    *offset = first < end ? (first - mine.first) * columns : 0;
}

/* Move each row from its old owner to its new one. Newcomers have none yet, and leavers end with
 * none; all of them are in change->handover. */
static void rebalance(const struct ringmpi_change *change, int rows, struct band *band, int *steps)
{
    int count = change->old_size + change->joined;
    const struct ringmpi_move *self = &change->moves[rank_in(change->handover)];
    struct range had = rows_of(rows, change->old_size, self->old_rank);
    struct range gets = rows_of(rows, change->size, self->new_rank);

    int *give = allocate(4 * (size_t)count, sizeof(int));
    int *give_from = give + count, *take = give + 2 * count, *take_to = give + 3 * count;
    for (int i = 0; i < count; i++) {
        const struct ringmpi_move *other = &change->moves[i];
        overlap(had, rows_of(rows, change->size, other->new_rank), band->columns, &give[i],
                &give_from[i]);
        overlap(gets, rows_of(rows, change->old_size, other->old_rank), band->columns, &take[i],
                &take_to[i]);
    }
    struct band next = band_create(gets.end - gets.first, band->columns);
    MPI_Alltoallv(row(band, 0), give, give_from, MPI_DOUBLE, row(&next, 0), take, take_to,
                  MPI_DOUBLE, change->handover);
    MPI_Bcast(steps, 1, MPI_INT, 0, change->handover);
    free(give);
    band_destroy(band);
    *band = next;
}

/* A piece is the number of steps, in the halo that the next step fills anyway, and then the rows.
 */
static void save(struct ringmpi *job, struct band *band, int steps)
{
    double *piece = row(band, 0) - 1;
    piece[0] = steps;
    check(
        ringmpi_save(job, piece, (1 + (size_t)band->rows * (size_t)band->columns) * sizeof *piece));
}

/* The save may be of more processes or fewer. Returns its steps, or 0 if there is none. */
static int load(struct ringmpi *job, int rows, struct range mine, struct band *band)
{
    int pieces = ringmpi_saved_count(job), steps = 0, count, from, to;
    for (int i = 0; i < pieces; i++) {
        overlap(mine, rows_of(rows, pieces, i), band->columns, &count, &to);
        overlap(rows_of(rows, pieces, i), mine, band->columns, &count, &from);
        void *piece;
        size_t size;
        if (count == 0)
            continue;
        check(ringmpi_load(job, i, &piece, &size));
        steps = (int)*(double *)piece;
        memcpy(row(band, 0) + to, (double *)piece + 1 + from, (size_t)count * sizeof(double));
        free(piece);
    }
    return steps;
}

static void collect(const struct options *options, int steps, const struct band *band,
                    MPI_Comm comm)
{
    struct ringmpi_share whole;
    check(ringmpi_gather(row(band, 0), (size_t)band->rows * (size_t)band->columns, MPI_DOUBLE, 0,
                         comm, &whole));
    if (whole.data)
        report(options, steps, whole.data);
    free(whole.data);
}

static void solve(const struct options *options, struct ringmpi *job)
{
    struct ringmpi_change change;
    ringmpi_last_change(job, &change);
    int rank = change.newcomer ? -1 : rank_in(ringmpi_comm_all(job));
    struct range mine = rows_of(options->rows, change.size, rank);
    struct band band = band_create(mine.end - mine.first, options->columns);
    heat_unevenly(&band, mine.first);

    for (int first = load(job, options->rows, mine, &band), steps = first;;) {
        if (change.size == 0) { /* nobody is left to go on */
            collect(options, steps, &band, change.handover);
            break;
        }
        if (change.changed)
            rebalance(&change, options->rows, &band, &steps);
        if (change.leaving)
            break;
        MPI_Comm all = ringmpi_comm_all(job);
        if ((change.changed || steps == first) && rank_in(all) == 0)
            printf("step %d: %d processes\n", steps, change.size);

        for (int i = 0; i < STEPS_PER_ROUND && steps < options->steps; i++, steps++) {
            exchange_halos(job, &band);
            step(&band);
        }
        if (steps == options->steps || (options->until && file_has_appeared(options->until, all))) {
            collect(options, steps, &band, all);
            break;
        }
        save(job, &band, steps);
        usleep((unsigned)options->pause_ms * 1000);
        check(ringmpi_sync(job, &change));
    }
    band_destroy(&band);
}

static struct options read_options(int argc, char **argv)
{
    struct options options = { .rows = 512, .columns = 64, .steps = -1 };
    for (int option; (option = getopt(argc, argv, "r:c:s:u:p:o:1")) != -1;) {
        if (option == 'r')
            options.rows = number(optarg, 1, 32768);
        else if (option == 'c')
            options.columns = number(optarg, 1, 32768);
        else if (option == 's')
            options.steps = number(optarg, 0, INT_MAX);
        else if (option == 'p')
            options.pause_ms = number(optarg, 0, 60000);
        else if (option == 'u')
            options.until = optarg;
        else if (option == 'o')
            options.output = optarg;
        else if (option == '1')
            options.serial = true;
        else
            exit(2);
    }
    if (options.steps < 0)
        options.steps = options.until && !options.serial ? INT_MAX : 1000;
    return options;
}

int main(int argc, char **argv)
{
    struct options options = read_options(argc, argv);
    if (options.serial) {
        solve_serially(&options);
        return 0;
    }
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    struct ringmpi *job;
    check(ringmpi_open(&job));
    solve(&options, job);
    check(ringmpi_close(job));
    MPI_Finalize();
    return 0;
}

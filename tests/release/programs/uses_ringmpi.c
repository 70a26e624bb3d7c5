/* Calls all of release 0.1.0's libringmpi, in a job of two processes named "host".
 *
 *     uses_ringmpi HOSTFILE    that job, which admits one newcomer and lets it go again
 *     uses_ringmpi             the newcomer, or a child that the job spawns */
#include <ringmpi.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

enum {
    WAIT_MS = 20000,
    NEWCOMER = 2, /* its id and its rank */
};

static int rank;

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static void check_arrays(void)
{
    struct point {
        char tag;
        double place[2];
    } points[3] = { { 'p', { 1, 2 } }, { 'q', { 3, 4 } }, { 'r', { 5, 6 } } };
    const struct ringmpi_field fields[] = { RINGMPI_FIELD(struct point, tag, MPI_CHAR),
                                            RINGMPI_FIELD(struct point, place, MPI_DOUBLE) };
    MPI_Datatype type;
    struct ringmpi_share mine, whole;
    EXPECT(ringmpi_struct_type(fields, 2, sizeof(struct point), &type) == 0);
    EXPECT(ringmpi_scatter(points, 3, NULL, type, 0, MPI_COMM_WORLD, &mine) == 0);
    EXPECT(mine.total == 3 && mine.count == (rank ? 1 : 2) && mine.first == (rank ? 2 : 0));
    EXPECT(mine.first == ringmpi_even_share(3, 2, rank));
    const struct point *got = mine.data;
    EXPECT(got->tag == (rank ? 'r' : 'p') && got->place[1] == (rank ? 6 : 2));
    EXPECT(ringmpi_gather(got, mine.count, type, 1, MPI_COMM_WORLD, &whole) == 0);
    got = whole.data;
    EXPECT(rank ? whole.count == 3 && got[1].tag == 'q' && got[2].place[0] == 5 : got == NULL);
    free(mine.data);
    free(whole.data);
    MPI_Type_free(&type);
}

static void check_strings(void)
{
    const char *const words[] = { "one", "", "three" };
    struct ringmpi_share mine, whole;
    EXPECT(ringmpi_scatter_strings(words, 3, (size_t[]){ 1, 2 }, 0, MPI_COMM_WORLD, &mine) == 0);
    EXPECT(mine.count == (size_t)rank + 1 && mine.strings[mine.count] == NULL);
    EXPECT(strcmp(mine.strings[rank], rank ? "three" : "one") == 0);
    EXPECT(ringmpi_gather_strings((const char *const *)mine.strings, mine.count, 0, MPI_COMM_WORLD,
                                  &whole) == 0);
    EXPECT(rank || (whole.count == 3 && strcmp(whole.strings[2], "three") == 0));
    free(mine.data);
    free(whole.data);
}

static void check_columns(void)
{
    const int matrix[2][3] = { { 1, 2, 3 }, { 4, 5, 6 } };
    const int shares[2][4] = { { 1, 2, 4, 5 }, { 3, 6 } };
    struct ringmpi_share mine, whole;
    EXPECT(ringmpi_scatter_columns(matrix, 2, 3, NULL, MPI_INT, 0, MPI_COMM_WORLD, &mine) == 0);
    EXPECT(mine.rows == 2 && mine.count == (rank ? 1 : 2));
    EXPECT(memcmp(mine.data, shares[rank], 2 * mine.count * sizeof(int)) == 0);
    EXPECT(ringmpi_gather_columns(mine.data, 2, mine.count, MPI_INT, 0, MPI_COMM_WORLD, &whole) ==
           0);
    EXPECT(rank || (whole.count == 3 && memcmp(whole.data, matrix, sizeof matrix) == 0));
    free(mine.data);
    free(whole.data);
}

static void expect_split(int colour, enum ringmpi_outcome expected, int size)
{
    MPI_Comm part;
    enum ringmpi_outcome outcome;
    EXPECT(ringmpi_split(MPI_COMM_WORLD, colour, 0, WAIT_MS, &part, &outcome) == 0);
    EXPECT(outcome == expected && (size ? size_of(part) == size : part == MPI_COMM_NULL));
    if (size)
        MPI_Comm_free(&part);
}

static void check_io(void)
{
    MPI_Info hints;
    MPI_File file;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_config_list", "*:*");
    EXPECT(MPI_File_open(MPI_COMM_WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &file) ==
           MPI_SUCCESS);
    struct ringmpi_io *io;
    int count, handler;
    EXPECT(ringmpi_io_open(MPI_COMM_WORLD, file, &io) == 0);
    const int *ranks = ringmpi_io_aggregators(io, &count);
    EXPECT(count == 2 && ranks[0] == 0 && ranks[1] == 1 && ringmpi_io_is_aggregator(io));
    EXPECT(ringmpi_io_aggregator_of(io, 0, 999, 499, &handler) == 0 && handler == 0);
    EXPECT(ringmpi_io_aggregator_of(io, 0, 999, 500, &handler) == 0 && handler == 1);
    ringmpi_io_close(io);
    MPI_File_close(&file);
    MPI_Info_free(&hints);
}

static void check_spawn(const char *program, const char *hostfile)
{
    MPI_Comm children;
    EXPECT(ringmpi_spawn(program, NULL, 0, "missing", 0, MPI_COMM_WORLD, &children) ==
           RINGMPI_ESPAWN);
    EXPECT(children == MPI_COMM_NULL && strstr(ringmpi_error_text(), "missing"));
    for (int code = RINGMPI_EUNMODELLED; code <= RINGMPI_EINVAL; code++)
        EXPECT(strcmp(ringmpi_strerror(code), ringmpi_strerror(-1000)) != 0);

    struct ringmpi_share nodes;
    EXPECT(ringmpi_spawn(program, NULL, 0, hostfile, 0, MPI_COMM_WORLD, &children) == 0);
    EXPECT(ringmpi_gather_strings(NULL, 0, rank ? MPI_PROC_NULL : MPI_ROOT, children, &nodes) == 0);
    EXPECT(rank || (nodes.count == 1 && strcmp(nodes.strings[0], "c") == 0));
    free(nodes.data);
    MPI_Comm_disconnect(&children);
}

static void check_admission(struct ringmpi *job, const struct ringmpi_change *change)
{
    int id = ringmpi_id(job);
    EXPECT(change->changed && change->newcomer == (id == NEWCOMER) && !change->leaving);
    EXPECT(change->old_size == 2 && change->size == 3 && change->joined == 1 && change->left == 0);
    EXPECT(size_of(change->handover) == 3 && size_of(ringmpi_comm_all(job)) == 3);
    const struct ringmpi_move *move = &change->moves[NEWCOMER];
    EXPECT(move->id == NEWCOMER && move->old_rank == -1 && move->new_rank == NEWCOMER);
    EXPECT(id == NEWCOMER || change->relinked == (id == 0 ? RINGMPI_LEFT : RINGMPI_RIGHT));
    struct ringmpi_link right = ringmpi_neighbour(job, RINGMPI_RIGHT);
    EXPECT(right.id == (id + 1) % 3 && right.side == RINGMPI_RIGHT && size_of(right.comm) == 2);
}

/* Returns the sum of the numbers that were left on replaced links. */
static int drain(struct ringmpi *job)
{
    for (int sum = 0, number;; sum += number) {
        struct ringmpi_link link;
        MPI_Status status;
        EXPECT(ringmpi_drain(job, &link, &status) == 0);
        if (link.comm == MPI_COMM_NULL)
            return sum;
        MPI_Recv(&number, 1, MPI_INT, link.peer, status.MPI_TAG, link.comm, MPI_STATUS_IGNORE);
    }
}

static void part(struct ringmpi *job)
{
    struct ringmpi_change change;
    int leaving = ringmpi_id(job) == NEWCOMER;
    if (leaving)
        ringmpi_leave(job);
    EXPECT(ringmpi_sync(job, &change) == 0);
    EXPECT(change.left == 1 && change.size == 2 && change.leaving == leaving);
    EXPECT(change.moves[NEWCOMER].new_rank == -1);
    EXPECT((ringmpi_comm_all(job) == MPI_COMM_NULL) == leaving);
    EXPECT(ringmpi_close(job) == 0);
}

static void host(void)
{
    struct ringmpi *job;
    struct ringmpi_change change;
    EXPECT(ringmpi_open(&job) == 0 && ringmpi_id(job) == rank);
    struct ringmpi_link left = ringmpi_neighbour(job, RINGMPI_LEFT);
    if (rank == 0) {
        MPI_Send(&(int){ 42 }, 1, MPI_INT, left.peer, 7, left.comm);
        puts("open");
        fflush(stdout);
    }
    do {
        usleep(10000);
        EXPECT(ringmpi_sync(job, &change) == 0);
    } while (!change.changed);
    check_admission(job, &change);
    EXPECT(drain(job) == 42 * rank);
    part(job);
}

static void come_and_go(void)
{
    struct ringmpi *job;
    struct ringmpi_change change;
    EXPECT(ringmpi_join("nobody", WAIT_MS, &job) == RINGMPI_ENOJOB && job == NULL);
    EXPECT(ringmpi_join("host", WAIT_MS, &job) == 0);
    ringmpi_last_change(job, &change);
    check_admission(job, &change);
    EXPECT(drain(job) == 0);
    part(job);
}

int main(int argc, char **argv)
{
    MPI_Comm parents;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parents);
    if (parents != MPI_COMM_NULL) {
        const char *node = getenv("RING_NODE");
        EXPECT(ringmpi_gather_strings(&node, 1, 0, parents, NULL) == 0);
        MPI_Comm_disconnect(&parents);
    } else if (argc == 1) {
        come_and_go();
    } else {
        check_arrays();
        check_strings();
        check_columns();
        expect_split(5, RINGMPI_MATCHED, 2);
        expect_split(rank ? MPI_UNDEFINED : 5, rank ? RINGMPI_OPTED_OUT : RINGMPI_NO_PARTNER,
                     !rank);
        check_io();
        check_spawn(argv[0], argv[1]);
        host();
    }
    MPI_Finalize();
    puts("libringmpi works");
    return 0;
}

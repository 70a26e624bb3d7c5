/* A job outside any ring: its ids, its links, and processes that leave of their own accord. Run
 * with 4 processes. */
#include <stdlib.h>

#include "harness.h"
#include "lib/base/util.h"

static struct ringmpi *open_job(void)
{
    struct ringmpi *job;
    EXPECT(ringmpi_open(&job) == 0);
    return job;
}

static struct ringmpi_change lose(struct ringmpi *job, unsigned id_bits)
{
    if (id_bits >> ringmpi_id(job) & 1)
        ringmpi_leave(job);
    struct ringmpi_change change;
    EXPECT(ringmpi_sync(job, &change) == 0);
    EXPECT(change.changed && change.leaving == (int)(id_bits >> ringmpi_id(job) & 1));
    return change;
}

/* Pass ids both ways, and compare them with what the links and comm_all say. */
static void expect_a_ring(struct ringmpi *job)
{
    MPI_Comm all = ringmpi_comm_all(job);
    int id = ringmpi_id(job), ids[4], size = size_of(all), rank = rank_in(all), heard[2];
    MPI_Allgather(&id, 1, MPI_INT, ids, 1, MPI_INT, all);
    struct ringmpi_link left = ringmpi_neighbour(job, RINGMPI_LEFT);
    struct ringmpi_link right = ringmpi_neighbour(job, RINGMPI_RIGHT);
    EXPECT(left.id == ids[(rank + size - 1) % size] && right.id == ids[(rank + 1) % size]);
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(&heard[0], 1, MPI_INT, left.peer, 0, left.comm, &requests[0]);
    MPI_Irecv(&heard[1], 1, MPI_INT, right.peer, 1, right.comm, &requests[1]);
    MPI_Isend(&id, 1, MPI_INT, right.peer, 0, right.comm, &requests[2]);
    MPI_Isend(&id, 1, MPI_INT, left.peer, 1, left.comm, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    EXPECT(heard[0] == left.id && heard[1] == right.id);
}

static void a_job_outside_a_ring_is_its_world(void)
{
    struct ringmpi *job = open_job();
    MPI_Comm all = ringmpi_comm_all(job);
    int comparison;
    MPI_Comm_compare(all, MPI_COMM_WORLD, &comparison);
    EXPECT(comparison == MPI_CONGRUENT && ringmpi_id(job) == rank_in(all));
    struct ringmpi_change change;
    EXPECT(ringmpi_sync(job, &change) == 0 && ringmpi_sync(job, NULL) == 0);
    EXPECT(!change.changed && change.size == 4 && change.handover == MPI_COMM_NULL);
    EXPECT(ringmpi_comm_all(job) == all);
    expect_a_ring(job);
    EXPECT(ringmpi_close(job) == 0);
}

static void any_set_of_processes_can_leave(void)
{
    for (unsigned leavers = 1; leavers < 16; leavers++) {
        struct ringmpi *job = open_job();
        struct ringmpi_change change = lose(job, leavers);
        int stayers = 0;
        for (int i = 0; i < 4; i++) {
            EXPECT(change.moves[i].id == i && change.moves[i].old_rank == i);
            EXPECT(change.moves[i].new_rank == (leavers >> i & 1 ? -1 : stayers++));
        }
        EXPECT(change.size == stayers && change.left == 4 - stayers && change.joined == 0);
        EXPECT(rank_in(change.handover) == ringmpi_id(job) && size_of(change.handover) == 4);
        if (change.leaving) {
            EXPECT(ringmpi_comm_all(job) == MPI_COMM_NULL);
            EXPECT(ringmpi_sync(job, NULL) == RINGMPI_EINVAL);
        } else {
            EXPECT(rank_in(ringmpi_comm_all(job)) == change.moves[ringmpi_id(job)].new_rank);
            expect_a_ring(job);
        }
        EXPECT(ringmpi_close(job) == 0);
    }
}

static void a_receive_on_an_untouched_link_stays_posted(void)
{
    struct ringmpi *job = open_job();
    int id = ringmpi_id(job), heard = 0;
    struct ringmpi_link left = ringmpi_neighbour(job, RINGMPI_LEFT);
    MPI_Request posted = MPI_REQUEST_NULL;
    if (id == 1)
        MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, left.comm, &posted);

    struct ringmpi_change change = lose(job, 1 << 3);
    static const int relinked[] = { RINGMPI_LEFT, 0, RINGMPI_RIGHT, RINGMPI_LEFT | RINGMPI_RIGHT };
    EXPECT(change.relinked == relinked[id]);
    EXPECT(change.leaving || ringmpi_sync(job, NULL) == 0);
    struct ringmpi_link right = ringmpi_neighbour(job, RINGMPI_RIGHT);
    if (id == 0)
        MPI_Send(&(int){ 42 }, 1, MPI_INT, right.peer, 5, right.comm);
    MPI_Wait(&posted, MPI_STATUS_IGNORE);
    EXPECT(heard == (id == 1 ? 42 : 0));
    EXPECT(ringmpi_close(job) == 0);
}

/* Small and large messages alternate, since MPI sends them by different protocols. */
static void a_replaced_link_delivers_what_was_in_flight(void)
{
    enum {
        MESSAGES = 6,
        LARGE = 256 * KIB,
    };
    static char sent[LARGE], received[LARGE];
    struct ringmpi *job = open_job();
    int id = ringmpi_id(job);
    struct ringmpi_link link = ringmpi_neighbour(job, RINGMPI_RIGHT);
    MPI_Request sends[MESSAGES];
    MPI_Status status, statuses[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(sent, i % 2 ? LARGE : 1, MPI_CHAR, link.peer, i, link.comm, &sends[i]);
    lose(job, 1 << 0 | 1 << 2); /* which replaces every link */

    int count = 0;
    while (EXPECT(ringmpi_drain(job, &link, &status) == 0), link.comm != MPI_COMM_NULL) {
        EXPECT(status.MPI_TAG == count++ && link.side == RINGMPI_LEFT && link.id == (id + 3) % 4);
        MPI_Recv(received, LARGE, MPI_CHAR, link.peer, status.MPI_TAG, link.comm, &status);
    }
    EXPECT(count == MESSAGES);
    MPI_Waitall(MESSAGES, sends, statuses);
    EXPECT(ringmpi_close(job) == 0);
}

static void a_message_left_on_a_replaced_link_stops_the_next_sync(void)
{
    struct ringmpi *job = open_job();
    struct ringmpi_link link = ringmpi_neighbour(job, RINGMPI_RIGHT);
    MPI_Status status;
    if (ringmpi_id(job) == 3)
        MPI_Send(NULL, 0, MPI_INT, link.peer, 9, link.comm);
    link = ringmpi_neighbour(job, RINGMPI_LEFT);
    if (ringmpi_id(job) == 0)
        MPI_Probe(link.peer, 9, link.comm, &status);
    if (!lose(job, 1 << 3).leaving) {
        MPI_Comm all = ringmpi_comm_all(job);
        EXPECT_ERROR(ringmpi_sync(job, NULL), RINGMPI_EUNREAD, "ringmpi_drain", all);
        if (ringmpi_id(job) == 0)
            MPI_Recv(NULL, 0, MPI_INT, link.peer, 9, link.comm, &status);
        EXPECT(ringmpi_sync(job, NULL) == 0);
    }
    EXPECT(ringmpi_close(job) == 0);
}

static void a_ring_is_needed_to_join_or_spawn(void)
{
    setenv("RING_SOCKET", "/dev/null/ringd.sock", 1);
    struct ringmpi *job;
    EXPECT_ERROR(ringmpi_join("solver", 0, &job), RINGMPI_ERING, "ringd.sock", MPI_COMM_WORLD);
    EXPECT(job == NULL);
    MPI_Comm children;
    EXPECT_ERROR(ringmpi_spawn("true", NULL, 1, "hosts", 1, MPI_COMM_WORLD, &children),
                 RINGMPI_ERING, "ringctl run", MPI_COMM_WORLD);
}

int main(void)
{
    static const struct mpi_test tests[] = {
        MPI_TEST(a_job_outside_a_ring_is_its_world),
        MPI_TEST(any_set_of_processes_can_leave),
        MPI_TEST(a_receive_on_an_untouched_link_stays_posted),
        MPI_TEST(a_replaced_link_delivers_what_was_in_flight),
        MPI_TEST(a_message_left_on_a_replaced_link_stops_the_next_sync),
        MPI_TEST(a_ring_is_needed_to_join_or_spawn),
    };
    return harness_run(tests, COUNT_OF(tests));
}

/* A member of an elastic job, for the scripts beside it to drive.
 *
 *     member [--join NAME TIMEOUT_MS]
 *
 * It runs until the file "stop" exists, and prints the job's ids after each change. It checks what
 * every change promises: old ranks stay, and a receive on a link that is kept stays posted.
 *
 * FAULT="PLACE SIGNAL [MICROSECONDS]" makes the last rank of a newcomer send itself a signal, once,
 * at "invited" (before MPI_Comm_connect) or "connected" (after it). FAULT=desert makes it finalize
 * as soon as it is in. While the file "dawdle" exists, the job puts off its accept. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "handles.h"
#include "harness.h"

static void suffer_at(const char *place)
{
    const char *fault = getenv("FAULT");
    if (!fault || strncmp(fault, place, strlen(place)) != 0 ||
        rank_in(MPI_COMM_WORLD) != size_of(MPI_COMM_WORLD) - 1)
        return;
    char *rest;
    int signal = (int)strtol(fault + strlen(place), &rest, 10);
    long delay_us = strtol(rest, NULL, 10);
    unsetenv("FAULT");
    printf("pid %d suffers\n", (int)getpid());
    if (delay_us == 0) {
        raise(signal);
        return;
    }
    timer_t timer;
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = delay_us * 1000 }, NULL);
}

/* Takes the place of MPI's own, through its profiling interface. */
int MPI_Comm_connect(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                     MPI_Comm *newcomm)
{
    suffer_at("invited");
    int result = PMPI_Comm_connect(port_name, info, root, comm, newcomm);
    suffer_at("connected");
    return handles_note_comm(result, newcomm, __func__);
}

/* A greeting arrives meanwhile, so that its sender can be dead by the time it is answered. */
int MPI_Comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm *newcomm)
{
    for (int found; access("dawdle", F_OK) == 0;) {
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
        usleep(1000);
    }
    int result = PMPI_Comm_accept(port_name, info, root, comm, newcomm);
    return handles_note_comm(result, newcomm, __func__);
}

static void check_change(const struct ringmpi *job, const struct ringmpi_change *change, int rank)
{
    const struct ringmpi_move *self = &change->moves[rank_in(change->handover)];
    EXPECT(self->id == ringmpi_id(job) && self->old_rank == rank);
    EXPECT(change->newcomer == (rank < 0) && change->leaving == (self->new_rank < 0));
    EXPECT(change->newcomer ? rank_in(change->handover) >= change->old_size
                            : rank_in(change->handover) == rank);
    if (change->left > 0 || change->newcomer)
        return;
    EXPECT(rank_in(ringmpi_comm_all(job)) == rank);
    EXPECT(change->relinked ==
           ((rank == 0 ? RINGMPI_LEFT : 0) | (rank == change->old_size - 1 ? RINGMPI_RIGHT : 0)));
}

static void print_ids(const struct ringmpi *job)
{
    struct ringmpi_share ids;
    EXPECT(ringmpi_gather(&(int){ ringmpi_id(job) }, 1, MPI_INT, 0, ringmpi_comm_all(job), &ids) ==
           0);
    if (ids.data) {
        printf("ids:");
        for (size_t i = 0; i < ids.count; i++)
            printf(" %d", ((int *)ids.data)[i]);
        printf("\n");
    }
    free(ids.data);
}

/* Hangs if the transport stops reading behind messages that nobody has asked for yet. */
static void pass_a_barrier_with_messages_unread(MPI_Comm all)
{
    enum {
        UNREAD = 200,
    };
    static MPI_Request sends[UNREAD];
    static MPI_Status statuses[UNREAD];
    int right = (rank_in(all) + 1) % size_of(all);
    for (int i = 0; i < UNREAD; i++)
        MPI_Isend(NULL, 0, MPI_INT, right, i, all, &sends[i]);
    MPI_Barrier(all);
    for (int i = 0; i < UNREAD; i++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, i, all, MPI_STATUS_IGNORE);
    MPI_Waitall(UNREAD, sends, statuses);
}

/* Sync with a receive posted on the left link, and then have the neighbour answer it. */
static void sync_with_posted_receive(struct ringmpi *job, struct ringmpi_change *change)
{
    struct ringmpi_link left = ringmpi_neighbour(job, RINGMPI_LEFT);
    MPI_Request posted;
    int heard = -1;
    MPI_Irecv(&heard, 1, MPI_INT, left.peer, MPI_ANY_TAG, left.comm, &posted);
    EXPECT(ringmpi_sync(job, change) == 0);

    struct ringmpi_link right = ringmpi_neighbour(job, RINGMPI_RIGHT);
    if (!(change->relinked & RINGMPI_RIGHT))
        MPI_Send(&(int){ ringmpi_id(job) }, 1, MPI_INT, right.peer, 0, right.comm);
    if (change->relinked & RINGMPI_LEFT)
        MPI_Cancel(&posted);
    MPI_Wait(&posted, MPI_STATUS_IGNORE);
    EXPECT(heard == (change->relinked & RINGMPI_LEFT ? -1 : left.id));
}

static void run(struct ringmpi *job)
{
    struct ringmpi_change change;
    ringmpi_last_change(job, &change);
    for (int rank = -1;; sync_with_posted_receive(job, &change)) {
        if (change.changed)
            check_change(job, &change, rank);
        if (change.newcomer)
            printf("id %d is pid %d on %s\n", ringmpi_id(job), (int)getpid(), getenv("RING_NODE"));
        if (change.leaving) {
            printf("id %d leaves\n", ringmpi_id(job));
            return;
        }
        MPI_Comm all = ringmpi_comm_all(job);
        if (change.changed || rank < 0) {
            pass_a_barrier_with_messages_unread(all);
            print_ids(job);
        }
        rank = rank_in(all);
        int stop = access("stop", F_OK) == 0;
        MPI_Barrier(all); /* which hangs if the processes disagree on who shares a machine */
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, all);
        if (stop)
            return;
        usleep(20000);
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    struct ringmpi *job;
    int result = argc == 4 && strcmp(argv[1], "--join") == 0
                     ? ringmpi_join(argv[2], (int)strtol(argv[3], NULL, 10), &job)
                     : ringmpi_open(&job);
    const char *fault = getenv("FAULT");
    if (result) {
        printf("cannot open: %s\n", ringmpi_error_text());
    } else if (fault && strcmp(fault, "desert") == 0) {
        return PMPI_Finalize(); /* with the job's handles still held */
    } else {
        run(job);
        EXPECT(ringmpi_close(job) == 0);
    }
    MPI_Finalize();
    return result != 0;
}

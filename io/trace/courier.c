/* Bringing each rank's tally to rank 0. */
#include "io/trace/courier.h"

#include "io/trace/tags.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    PAUSE_MIN_MS = 200, /* or a millisecond for each rank, so rank 0 gets 1,000 a second at most */
};

void courier_start(struct courier *courier, MPI_Comm comm, struct watch *watch,
                   struct report *report)
{
    *courier = (struct courier){
        .comm = comm,
        .watch = watch,
        .report = report,
        .busy = ATOMIC_FLAG_INIT,
        .sending = MPI_REQUEST_NULL,
    };
    PMPI_Comm_rank(comm, &courier->rank);
    PMPI_Comm_size(comm, &courier->ranks);
}

static bool is_idle(struct courier *courier)
{
    int complete = 0;
    return PMPI_Test(&courier->sending, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete;
}

/* A synchronous send ends only once it is received, so rank 0 has at most one from each waiting. */
static void send_tally(struct courier *courier, bool is_last)
{
    courier->message.is_last = is_last;
    watch_read(courier->watch, &courier->message.tally);
    if (courier->rank == 0)
        publish_tally(courier->report, 0, &courier->message.tally);
    else
        (is_last ? PMPI_Isend : PMPI_Issend)(&courier->message, sizeof courier->message, MPI_BYTE,
                                             0, TAG_TALLY, courier->comm, &courier->sending);
}

static void receive_tallies(struct courier *courier)
{
    for (int left = courier->ranks - 1; left > 0; left--) {
        int found = 0;
        MPI_Status status;
        if (PMPI_Iprobe(MPI_ANY_SOURCE, TAG_TALLY, courier->comm, &found, &status) != MPI_SUCCESS)
            courier->finished = courier->ranks;
        if (!found)
            return;
        if (PMPI_Recv(&courier->message, sizeof courier->message, MPI_BYTE, status.MPI_SOURCE,
                      TAG_TALLY, courier->comm, MPI_STATUS_IGNORE) == MPI_SUCCESS)
            publish_tally(courier->report, status.MPI_SOURCE, &courier->message.tally);
        courier->finished += courier->message.is_last != 0;
    }
}

void courier_advance(struct courier *courier)
{
    if (atomic_flag_test_and_set(&courier->busy))
        return;
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= courier->due_ms && is_idle(courier)) {
        send_tally(courier, false);
        if (courier->rank == 0)
            receive_tallies(courier);
        /* Rank 0 looks more often than the others send, lest it just miss them each time. */
        courier->due_ms =
            now_ms +
            (courier->rank == 0 ? PAUSE_MIN_MS / 2 : (uint64_t)MAX(courier->ranks, PAUSE_MIN_MS));
    }
    atomic_flag_clear(&courier->busy);
}

bool courier_finish(struct courier *courier)
{
    if (!courier->has_sent_last && is_idle(courier)) {
        send_tally(courier, true);
        courier->has_sent_last = true;
    }
    if (courier->rank > 0)
        return courier->has_sent_last && is_idle(courier);
    if (courier->finished < courier->ranks - 1)
        receive_tallies(courier);
    return courier->finished >= courier->ranks - 1;
}

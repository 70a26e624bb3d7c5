/* ringmpi_sync(): find out with one reduction whether anything is pending, and if so rebuild the
 * job's communicators and links. */
#include "lib/ringmpi/change.h"

#include <stdlib.h>

#include "lib/ringmpi/admission.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/tracer.h"

enum {
    PENDING_CHANGE = 1,
    PENDING_UNREAD = 2,
};

/* What each process tells the leader, and the leader completes and tells everyone. */
struct seat {
    int id; /* ROSTER_NO_ID for a newcomer, until the leader fills it in */
    int newcomer;
    enum departure leaving;
};

static void release(MPI_Comm *comm)
{
    if (*comm != MPI_COMM_NULL)
        MPI_Comm_free(comm);
}

static struct ringmpi_change no_change(int size)
{
    return (struct ringmpi_change){ .old_size = size, .size = size, .handover = MPI_COMM_NULL };
}

/* A job that keeps saves outlives its last node, so its program must not take that for the end. */
static enum departure own_departure(const struct ringmpi *job)
{
    enum departure of_node = job->presence.node_departure;
    if (job->wants_to_leave)
        return DEPARTURE_FOR_GOOD;
    return of_node != DEPARTURE_NONE && job->saves.directory ? DEPARTURE_FOR_NOW : of_node;
}

/* No daemon's stop ends a job, so if nobody else would stay, those whose daemons stop do. */
static void keep_somebody(struct seat *seats, int count)
{
    for (int i = 0; i < count; i++) {
        if (seats[i].leaving == DEPARTURE_NONE)
            return;
    }
    for (int i = 0; i < count; i++) {
        if (seats[i].leaving == DEPARTURE_FOR_NOW)
            seats[i].leaving = DEPARTURE_NONE;
    }
}

/* Newcomers sit in the order of their admission, which is that of the ids that were handed out.
 * None leaves in the change that brings it, so a program never sees a process do both. */
static void complete_seats(const struct ringmpi *job, const struct roster *roster,
                           struct seat *seats, int count)
{
    for (int i = 0; i < count; i++) {
        if (seats[i].newcomer) {
            seats[i].id = job->counters.next_id - (count - i);
            continue;
        }
        for (size_t k = 0; k < roster->count; k++) {
            if (roster->processes[k].id == seats[i].id && roster->processes[k].dismissed)
                seats[i].leaving = DEPARTURE_FOR_GOOD;
        }
    }
    keep_somebody(seats, count);
}

static void describe(struct ringmpi *job, const struct seat *seats, int count, int rank)
{
    struct ringmpi_change change = no_change(0);
    for (int i = 0; i < count; i++) {
        job->moves[i] = (struct ringmpi_move){
            .id = seats[i].id,
            .old_rank = seats[i].newcomer ? -1 : change.old_size++,
            .new_rank = seats[i].leaving ? -1 : change.size++,
        };
    }
    change.joined = count - change.old_size;
    change.left = count - change.size;
    change.changed = change.joined || change.left;
    change.newcomer = seats[rank].newcomer;
    change.leaving = seats[rank].leaving != DEPARTURE_NONE;
    change.moves = change.changed ? job->moves : NULL;
    job->change = change;
    job->id = seats[rank].id;
}

/* Learn who comes and who goes. */
static int take_seats(struct ringmpi *job, MPI_Comm everyone, const struct roster *roster)
{
    int rank, count;
    MPI_Comm_rank(everyone, &rank);
    MPI_Comm_size(everyone, &count);
    struct seat *seats = calloc((size_t)count, sizeof(*seats));
    job->moves = calloc((size_t)count, sizeof(*job->moves));
    int result = agree(everyone, seats && job->moves ? 0 : fail(RINGMPI_ENOMEM, "out of memory"));

    bool newcomer = job->id == ROSTER_NO_ID;
    struct seat mine = { job->id, newcomer, newcomer ? DEPARTURE_NONE : own_departure(job) };
    if (!result)
        result = TRY_MPI(MPI_Gather, &mine, sizeof(mine), MPI_BYTE, seats, sizeof(mine), MPI_BYTE,
                         JOB_LEADER, everyone);
    if (!result && seats && rank == JOB_LEADER)
        complete_seats(job, roster, seats, count);
    if (!result)
        result =
            TRY_MPI(MPI_Bcast, seats, count * (int)sizeof(mine), MPI_BYTE, JOB_LEADER, everyone);
    if (!result)
        result = TRY_MPI(MPI_Bcast, &job->counters, sizeof(job->counters), MPI_BYTE, JOB_LEADER,
                         everyone);
    if (!result && seats && job->moves)
        describe(job, seats, count, rank);
    if (!result && mine.leaving == DEPARTURE_FOR_NOW && !job->change.leaving)
        presence_stay(&job->presence);
    free(seats);
    return result;
}

static int copy_for_program(MPI_Comm from, MPI_Errhandler handler, MPI_Comm *copy)
{
    int result = TRY_MPI(MPI_Comm_dup, from, copy);
    if (!result)
        MPI_Comm_set_errhandler(*copy, handler);
    return result;
}

static int follow_roster_if_leader(struct ringmpi *job)
{
    int rank = -1;
    if (job->control != MPI_COMM_NULL)
        MPI_Comm_rank(job->control, &rank);
    return rank == JOB_LEADER ? presence_follow_roster(&job->presence) : 0;
}

/* Takes `everyone`. The program's communicators keep the error handler of its comm_all. */
static int rebuild(struct ringmpi *job, MPI_Comm everyone)
{
    struct ringmpi_change *change = &job->change;
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(change->newcomer ? MPI_COMM_WORLD : job->all, &handler);
    job->old_control = everyone;
    job->old_all = job->all;
    job->all = MPI_COMM_NULL;
    release(&job->control);

    int result = copy_for_program(everyone, handler, &change->handover);
    if (!result)
        result = TRY_MPI(MPI_Comm_split, everyone, change->leaving ? MPI_UNDEFINED : 0, 0,
                         &job->control);
    if (!result && !change->leaving)
        result = copy_for_program(job->control, handler, &job->all);
    if (!result)
        result = neighbours_update(&job->neighbours, everyone, job->moves,
                                   change->old_size + change->joined, handler, &change->relinked);
    MPI_Errhandler_free(&handler);
    return result ? result : agree(everyone, follow_roster_if_leader(job));
}

int change_apply(struct ringmpi *job, MPI_Comm everyone)
{
    struct roster roster = { .job = job->presence.job };
    int result = admission_admit_all(job, &everyone, &roster);
    if (!result)
        result = take_seats(job, everyone, &roster);
    roster_clear(&roster);
    if (!result && job->change.joined > 0)
        result = tracer_introduce(everyone);
    if (!result && job->change.changed)
        result = rebuild(job, everyone);
    else
        MPI_Comm_free(&everyone);
    job->broken = result != 0;
    return result;
}

int change_found(struct ringmpi *job)
{
    int size;
    MPI_Comm_size(job->control, &size);
    MPI_Comm_rank(job->control, &job->id);
    job->counters.next_id = size;
    job->change = no_change(size);

    struct ringmpi_move *moves = calloc((size_t)size, sizeof(*moves));
    int result = agree(job->control, moves ? 0 : fail(RINGMPI_ENOMEM, "out of memory"));
    if (!result && moves) {
        for (int i = 0; i < size; i++)
            moves[i] = (struct ringmpi_move){ .id = i, .old_rank = -1, .new_rank = i };
        MPI_Errhandler handler;
        MPI_Comm_get_errhandler(job->all, &handler);
        int relinked;
        result = neighbours_update(&job->neighbours, job->control, moves, size, handler, &relinked);
        MPI_Errhandler_free(&handler);
    }
    free(moves);
    return result ? result : agree(job->control, follow_roster_if_leader(job));
}

int change_settle(struct ringmpi *job)
{
    /* MPI_Finalize does not wait for what a process has sent to arrive, so a leaver stays until
     * the others are back from taking its data. */
    int result = job->change.left && !job->broken ? TRY_MPI(MPI_Barrier, job->old_control) : 0;
    neighbours_release_retired(&job->neighbours);
    release(&job->change.handover);
    release(&job->old_all);
    release(&job->old_control);
    free(job->moves);
    job->moves = NULL;
    job->change = no_change(job->change.size);
    return result;
}

static int sync_job(struct ringmpi *job)
{
    if (job->broken)
        return fail(RINGMPI_EINVAL, "an earlier change failed; close the job and exit");
    if (job->change.leaving)
        return fail(RINGMPI_EINVAL, "this process has left the job; when a change has `leaving` "
                                    "set, hand over, call ringmpi_close() and exit");

    int pending = neighbours_hold_unread(&job->neighbours) ? PENDING_UNREAD : 0;
    int rank;
    MPI_Comm_rank(job->control, &rank);
    if (own_departure(job) != DEPARTURE_NONE || (rank == JOB_LEADER && job->presence.requests_wait))
        pending |= PENDING_CHANGE;
    int result = TRY_MPI(MPI_Allreduce, MPI_IN_PLACE, &pending, 1, MPI_INT, MPI_BOR, job->control);
    if (result)
        return result;
    if (pending & PENDING_UNREAD)
        return fail(RINGMPI_EUNREAD, "a link that the last change replaced still holds a message; "
                                     "receive it with ringmpi_drain(), then sync again");
    result = change_settle(job);
    if (result || !pending)
        return result;

    job->presence.requests_wait = false;
    MPI_Comm everyone;
    result = TRY_MPI(MPI_Comm_dup, job->control, &everyone);
    return result ? result : change_apply(job, everyone);
}

int ringmpi_sync(struct ringmpi *job, struct ringmpi_change *change)
{
    if (!job)
        return fail(RINGMPI_EINVAL, "the job is NULL");
    int result = sync_job(job);
    if (change)
        *change = result ? no_change(job->change.size) : job->change;
    return result;
}

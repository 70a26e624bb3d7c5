/* A ring of processes that keeps receives posted for two types of message, and changes size while
 * they flow. Type A goes round to everyone; type B goes to one neighbour. Each is numbered, and the
 * program fails if one is lost, repeated or out of order.
 *
 *     ringctl run --elastic --copy -- ./traffic [FILE]
 *
 * It runs until FILE exists, or without one for 20 rounds. */
#include <stdbool.h>

#include "example.h"

enum {
    ROUNDS = 20,
    BURST = 4, /* messages of each kind that a process starts in a round */
    IDS_MAX = 4096,
    SETTLE_TIMEOUT_S = 20,
};

/* The tags, each with a receive of its own. Type A travels to the right. */
enum kind {
    TYPE_A,
    TYPE_B_RIGHTWARD,
    TYPE_B_LEFTWARD,
    KINDS,
};

struct message {
    int origin; /* ids, which unlike ranks never change */
    int last_hop;
    int number; /* from 1: type A for each origin, type B for each link and direction */
};

struct tally {
    long sent, received, drained;
};

struct station {
    struct ringmpi *job;
    int id;
    struct message inbox[KINDS];
    MPI_Request posted[KINDS];
    int started[KINDS];
    int latest_b[KINDS];
    int latest_a[IDS_MAX];
    struct tally tally;

    struct message *held; /* type A that reached this process as it left */
    int held_count;
};

static enum ringmpi_side arrives_from(enum kind kind)
{
    return kind == TYPE_B_LEFTWARD ? RINGMPI_RIGHT : RINGMPI_LEFT;
}

static enum ringmpi_side departs_to(enum kind kind)
{
    return kind == TYPE_B_LEFTWARD ? RINGMPI_LEFT : RINGMPI_RIGHT;
}

static void post(struct station *station, enum kind kind)
{
    struct ringmpi_link link = ringmpi_neighbour(station->job, arrives_from(kind));
    MPI_Irecv(&station->inbox[kind], sizeof(struct message), MPI_BYTE, link.peer, (int)kind,
              link.comm, &station->posted[kind]);
}

static void send_on(struct station *station, enum kind kind, struct message message)
{
    struct ringmpi_link link = ringmpi_neighbour(station->job, departs_to(kind));
    message.last_hop = station->id;
    station->tally.sent++;
    if (link.comm != MPI_COMM_NULL) {
        MPI_Bsend(&message, sizeof(message), MPI_BYTE, link.peer, (int)kind, link.comm);
        return;
    }
    station->held = realloc(station->held, (size_t)(station->held_count + 1) * sizeof(message));
    if (!station->held)
        die("out of memory");
    station->held[station->held_count++] = message;
}

/* Ids rise round the ring, so this holds even if the origin has left. */
static bool has_come_full_circle(const struct message *message, int here)
{
    bool past_hop = message->origin > message->last_hop, up_to_here = message->origin <= here;
    return message->last_hop < here ? past_hop && up_to_here : past_hop || up_to_here;
}

static void take(struct station *station, enum kind kind, struct message message)
{
    station->tally.received++;
    if (kind != TYPE_A) {
        if (message.number != ++station->latest_b[kind])
            die("a type-B message was lost, repeated or overtaken");
        return;
    }
    if (has_come_full_circle(&message, station->id))
        return;
    /* A newcomer hears each origin from some point on. */
    int *latest = &station->latest_a[message.origin];
    if (*latest && message.number != *latest + 1)
        die("a type-A message was lost, repeated or overtaken");
    *latest = message.number;
    send_on(station, TYPE_A, message);
}

static void serve(struct station *station)
{
    for (;;) {
        int kind, done;
        MPI_Testany(KINDS, station->posted, &kind, &done, MPI_STATUS_IGNORE);
        if (!done)
            return;
        take(station, (enum kind)kind, station->inbox[kind]);
        post(station, (enum kind)kind);
    }
}

/* Withdraw a posted receive, which may have caught a message already. */
static void unpost(struct station *station, enum kind kind)
{
    if (station->posted[kind] == MPI_REQUEST_NULL)
        return;
    MPI_Status status;
    int cancelled;
    MPI_Cancel(&station->posted[kind]);
    MPI_Wait(&station->posted[kind], &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled)
        take(station, kind, station->inbox[kind]);
}

/* A leaver gives what it holds to the next process on its right that stays. */
static void bequeath(struct station *station, const struct ringmpi_change *change)
{
    int count = change->old_size + change->joined, heir = rank_in(change->handover);
    while (change->moves[heir].new_rank < 0)
        heir = (heir + 1) % count;
    MPI_Send(&station->tally, sizeof(station->tally), MPI_BYTE, heir, 0, change->handover);
    MPI_Send(station->held, station->held_count * (int)sizeof(struct message), MPI_BYTE, heir, 0,
             change->handover);
}

/* The nearest leaver holds the oldest messages. */
static void inherit(struct station *station, const struct ringmpi_change *change)
{
    int count = change->old_size + change->joined, from = rank_in(change->handover);
    while (from = (from + count - 1) % count, change->moves[from].new_rank < 0) {
        struct tally tally;
        MPI_Recv(&tally, sizeof(tally), MPI_BYTE, from, 0, change->handover, MPI_STATUS_IGNORE);
        station->tally.sent += tally.sent;
        station->tally.received += tally.received;
        station->tally.drained += tally.drained;

        MPI_Status status;
        int size;
        MPI_Probe(from, 0, change->handover, &status);
        MPI_Get_count(&status, MPI_BYTE, &size);
        struct message *held = allocate((size_t)size, 1);
        MPI_Recv(held, size, MPI_BYTE, from, 0, change->handover, MPI_STATUS_IGNORE);
        for (size_t i = 0; i < (size_t)size / sizeof(*held); i++)
            take(station, TYPE_A, held[i]);
        free(held);
    }
}

/* Finish with the replaced links before starting on the new. Other receives stay posted. */
static void follow_change(struct station *station, const struct ringmpi_change *change)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (change->relinked & (int)arrives_from(kind))
            unpost(station, kind);
    }
    for (;;) {
        struct ringmpi_link old;
        struct message message;
        MPI_Status status;
        check(ringmpi_drain(station->job, &old, &status));
        if (old.comm == MPI_COMM_NULL)
            break;
        MPI_Recv(&message, sizeof(message), MPI_BYTE, old.peer, status.MPI_TAG, old.comm, &status);
        take(station, (enum kind)status.MPI_TAG, message);
        station->tally.drained++;
    }
    if (change->leaving) {
        if (change->size > 0)
            bequeath(station, change);
        return;
    }
    inherit(station, change);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (kind != TYPE_A && (change->relinked & (int)departs_to(kind)))
            station->started[kind] = 0;
        if (change->relinked & (int)arrives_from(kind)) {
            station->latest_b[kind] = 0;
            post(station, kind);
        }
    }
}

/* Serve until as many messages have been received as were sent. */
static void settle(struct station *station, MPI_Comm all)
{
    struct tally total;
    double deadline = MPI_Wtime() + SETTLE_TIMEOUT_S;
    do {
        if (MPI_Wtime() > deadline)
            die("a message never arrived");
        serve(station);
        MPI_Allreduce(&station->tally, &total, 3, MPI_LONG, MPI_SUM, all);
    } while (total.received != total.sent);
    for (enum kind kind = 0; kind < KINDS; kind++)
        unpost(station, kind);
    if (rank_in(all) == 0)
        printf("result: %ld sent, %ld received, %ld of them on replaced links\n", total.sent,
               total.received, total.drained);
}

static void run(struct station *station, const char *until)
{
    struct ringmpi_change change;
    ringmpi_last_change(station->job, &change);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        station->posted[kind] = MPI_REQUEST_NULL;
        if (!change.newcomer)
            post(station, kind);
    }
    for (int round = 0;; round++) {
        if (change.changed)
            follow_change(station, &change);
        if (change.leaving)
            return;
        MPI_Comm all = ringmpi_comm_all(station->job);
        MPI_Allreduce(MPI_IN_PLACE, &round, 1, MPI_INT, MPI_MAX, all);
        if ((change.changed || round == 0) && rank_in(all) == 0)
            printf("round %d: %d processes\n", round, change.size);
        if (until ? file_has_appeared(until, all) : round >= ROUNDS) {
            settle(station, all);
            return;
        }
        usleep(10000);
        serve(station);

        /* These are still in flight when the ring changes. */
        for (int i = 0; i < BURST * KINDS; i++) {
            enum kind kind = (enum kind)(i % KINDS);
            send_on(station, kind, (struct message){ station->id, 0, ++station->started[kind] });
        }
        check(ringmpi_sync(station->job, &change));
    }
}

int main(int argc, char **argv)
{
    static struct station station;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    check(ringmpi_open(&station.job));
    station.id = ringmpi_id(station.job);
    if (station.id >= IDS_MAX)
        die("too many processes have joined");
    run(&station, argc > 1 ? argv[1] : NULL);
    check(ringmpi_close(station.job));
    free(station.held);

    void *buffer;
    int size;
    MPI_Buffer_detach(&buffer, &size);
    MPI_Finalize();
    return 0;
}

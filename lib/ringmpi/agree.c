/* Agreement by nonblocking reductions of a ballot, so that a caller can give up at a deadline.
 *
 * A reduction over an intercommunicator gives each group the other's result, so there it takes
 * two rounds for everyone to hear everyone. With a deadline the whole is done twice. The first
 * pass finds out whether all have come; the second spreads the word of any who gave up on the
 * first, or a member that came at the last moment would go on without them. */
#include "lib/ringmpi/agree.h"

#include <assert.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ringmpi/fail.h"

enum {
    ROUNDS_MAX = 4,
    /* How far the second pass may run past the deadline. Everyone has come by then, so this runs
     * out only if one who gave up has stopped making MPI calls: the answer is the same. */
    SECOND_PASS_MS = 5000,
};

struct ballot {
    uint64_t low[AGREE_FACTS_MAX]; /* above `high` while nobody knows the fact */
    uint64_t high[AGREE_FACTS_MAX];
    int32_t gave_up;
    int32_t code; /* the failure that counts, if any */
    int32_t rank;
    char text[sizeof(struct error)];
};

/* MPI owns these buffers until their requests end, which may be never. */
struct rounds {
    struct ballot sent[ROUNDS_MAX];
    struct ballot received[ROUNDS_MAX];
    MPI_Request requests[ROUNDS_MAX];
    struct rounds *next;
};

static _Thread_local struct rounds *abandoned;

static bool failure_precedes(const struct ballot *a, const struct ballot *b)
{
    if (!a->code || !b->code)
        return a->code != 0;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->code != b->code ? a->code > b->code : strcmp(a->text, b->text) < 0;
}

/* Commutative, associative and idempotent: a ballot may be counted twice. */
static void ballot_merge(struct ballot *into, const struct ballot *from)
{
    for (size_t i = 0; i < AGREE_FACTS_MAX; i++) {
        into->low[i] = MIN(into->low[i], from->low[i]);
        into->high[i] = MAX(into->high[i], from->high[i]);
    }
    into->gave_up |= from->gave_up;
    if (failure_precedes(from, into)) {
        into->code = from->code;
        into->rank = from->rank;
        text_copy(into->text, sizeof(into->text), from->text);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI_User_function's */
static void ballots_reduce(void *from, void *into, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ballot_merge((struct ballot *)into + i, (const struct ballot *)from + i);
}

static void release_abandoned(void)
{
    for (struct rounds **place = &abandoned; *place;) {
        struct rounds *rounds = *place;
        MPI_Status statuses[ROUNDS_MAX];
        int done = 0;
        MPI_Testall(ROUNDS_MAX, rounds->requests, &done, statuses);
        if (done) {
            *place = rounds->next;
            free(rounds);
        } else {
            place = &rounds->next;
        }
    }
}

/* Leaves the request active if the deadline passes. */
static int wait_until(MPI_Request *request, uint64_t deadline_ms)
{
    for (;;) {
        bool late = clock_now_ms() >= deadline_ms;
        int done;
        int result = TRY_MPI(MPI_Test, request, &done, MPI_STATUS_IGNORE);
        if (result || done || late)
            return result;
        sched_yield();
    }
}

/* A caller that gives up still starts every round, so that the others hear of it and the
 * communicator's collectives stay in step. */
static int vote(MPI_Comm comm, struct ballot *ballot, struct rounds *rounds, int passes,
                uint64_t deadline_ms)
{
    int inter;
    int result = TRY_MPI(MPI_Comm_test_inter, comm, &inter);
    if (result)
        return result;
    int pass = inter ? 2 : 1;

    MPI_Datatype type;
    MPI_Op merge;
    MPI_Type_contiguous(sizeof(*ballot), MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(ballots_reduce, 1, &merge);

    for (int i = 0; i < passes * pass && !result; i++) {
        if (i == pass)
            deadline_ms = MAX(deadline_ms, clock_now_ms() + SECOND_PASS_MS);
        rounds->sent[i] = *ballot;
        result = TRY_MPI(MPI_Iallreduce, &rounds->sent[i], &rounds->received[i], 1, type, merge,
                         comm, &rounds->requests[i]);
        if (!result)
            result = wait_until(&rounds->requests[i], ballot->gave_up ? 0 : deadline_ms);
        if (rounds->requests[i] == MPI_REQUEST_NULL)
            ballot_merge(ballot, &rounds->received[i]);
        else
            ballot->gave_up = 1;
    }
    MPI_Op_free(&merge);
    MPI_Type_free(&type);
    return result;
}

static int read_verdict(const struct ballot *ballot, struct fact *facts, size_t fact_count)
{
    if (ballot->gave_up)
        return fail(RINGMPI_ETIMEOUT, "a member of the communicator did not call in time; every "
                                      "member must call, if only with MPI_UNDEFINED");
    if (ballot->code)
        return fail(ballot->code, "%s", ballot->text);
    for (size_t i = 0; i < fact_count; i++) {
        if (ballot->low[i] < ballot->high[i])
            return fail(RINGMPI_EINVAL, "the callers disagree on %s: %" PRIu64 " and %" PRIu64,
                        facts[i].name, ballot->low[i], ballot->high[i]);
        facts[i].known = ballot->low[i] == ballot->high[i];
        facts[i].value = ballot->high[i];
    }
    return 0;
}

static int decide(MPI_Comm comm, int result, struct fact *facts, size_t fact_count, int passes,
                  uint64_t deadline_ms)
{
    assert(fact_count <= AGREE_FACTS_MAX);
    struct ballot ballot = { .code = result };
    MPI_Comm_rank(comm, &ballot.rank);
    if (result)
        text_copy(ballot.text, sizeof(ballot.text), ringmpi_error_text());
    for (size_t i = 0; i < AGREE_FACTS_MAX; i++) {
        bool known = i < fact_count && facts[i].known;
        ballot.low[i] = known ? facts[i].value : UINT64_MAX;
        ballot.high[i] = known ? facts[i].value : 0;
    }

    struct rounds *rounds = calloc(1, sizeof(*rounds));
    if (!rounds)
        return fail(RINGMPI_ENOMEM, "out of memory");
    for (size_t i = 0; i < ROUNDS_MAX; i++)
        rounds->requests[i] = MPI_REQUEST_NULL;
    result = vote(comm, &ballot, rounds, passes, deadline_ms);
    if (ballot.gave_up) {
        rounds->next = abandoned;
        abandoned = rounds;
    } else {
        free(rounds);
    }
    release_abandoned();
    return result ? result : read_verdict(&ballot, facts, fact_count);
}

int agree_on(MPI_Comm comm, int result, struct fact *facts, size_t fact_count)
{
    return decide(comm, result, facts, fact_count, 1, UINT64_MAX);
}

int agree_within(MPI_Comm comm, int result, int timeout_ms)
{
    return decide(comm, result, NULL, 0, 2, clock_deadline_ms(timeout_ms));
}

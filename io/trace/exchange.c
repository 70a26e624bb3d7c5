/* Bringing together the ranks' parts in a file's meetings. */
#include "io/trace/exchange.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

enum {
    BATCH_MAX = 256,            /* calls in a round */
    BATCH_REQUESTS_MAX = 32768, /* calls times ranks in a round */
    BATCH_US = 250000,          /* how long a batch should take to fill */
    BATCH_GROWTH = 4,           /* a batch is at most this fraction of the calls before it */
    QUEUE_MAX = 4 * BATCH_MAX,
    HEADER_SLOTS = 2,
    WORDS = 3, /* of 64 bits, in a slot and a load alike */
};

#define QUEUED_VIEWS_MAX (2 * IO_VIEW_MEMORY_MAX) /* bytes */

/* What a rank sends in a round: a header, its clock, and then a request for each call of the batch.
 */
union slot {
    struct {
        int64_t issued;     /* calls that it has made */
        int64_t finishing;  /* whether it will make no more */
        int64_t next_batch; /* the most that it wants in the next round */
    } header;
    struct skew_span clock; /* in the collective before */
    struct io_request request;
};

_Static_assert(sizeof(union slot) == WORDS * sizeof(int64_t), "slots are sent as words");
_Static_assert(sizeof(struct io_load) == WORDS * sizeof(int64_t), "loads are sent as words");

struct queued {
    struct exchange_part part;
    int64_t number; /* of the call, from 1; 0 in a free place */
    size_t weight;  /* of its view, unless the call before has the same */
};

enum stage {
    FILLING,
    GATHERING,
    SUMMING,
    FINISHED,
};

struct exchange {
    MPI_Comm comm;
    MPI_Datatype load_type;
    MPI_Op load_sum;
    struct report *report;
    int ranks;
    int aggregators;

    enum stage stage;
    MPI_Request pending[2];
    bool finishing;
    bool impatient;   /* has waited in vain, and will not wait again */
    int64_t issued;   /* calls made here */
    int64_t recorded; /* calls in the rounds that are over */
    int batch;        /* calls in this round */
    int batch_max;
    int64_t lost; /* reads and writes that found the queue full, and are not in the record yet */
    uint64_t filling_since_us;

    int64_t skew_ns;   /* from this rank's clock to rank 0's time of day */
    int64_t origin_ns; /* of the record, as such a time */
    struct skew_span latest;
    int64_t gathering_since_ns;

    struct queued queue[QUEUE_MAX]; /* call n is at n % QUEUE_MAX */
    size_t queued_view_bytes;
    union slot sent[HEADER_SLOTS + BATCH_MAX];
    union slot *gathered;        /* each rank's slots in turn */
    struct io_request *requests; /* of one call, by rank */
    struct io_load *loads;       /* this rank's: each call's domains in turn */
    struct io_load *sums;        /* the same for all ranks, at rank 0 */
    struct io_measure measured[BATCH_MAX];
    struct io_measure *all_measured; /* at rank 0: each rank's in turn */
    struct io_measure *measures;     /* at rank 0: of one call, by rank */
};

struct exchange *exchange_create(int rank, int ranks, int aggregators)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (exchange == NULL)
        return NULL;
    exchange->comm = MPI_COMM_NULL;
    exchange->ranks = ranks;
    exchange->aggregators = aggregators;
    exchange->batch = 1;
    exchange->batch_max = MIN(BATCH_MAX, MAX(1, BATCH_REQUESTS_MAX / ranks));
    size_t calls = (size_t)exchange->batch_max;
    exchange->gathered = calloc((HEADER_SLOTS + calls) * (size_t)ranks, sizeof(union slot));
    exchange->requests = calloc((size_t)ranks, sizeof(struct io_request));
    exchange->loads = calloc(calls * (size_t)aggregators + 1, sizeof(struct io_load));
    exchange->sums = calloc(calls * (size_t)aggregators + 1, sizeof(struct io_load));
    size_t measuring = rank == 0 ? (size_t)ranks : 1;
    exchange->all_measured = calloc(calls * measuring, sizeof(struct io_measure));
    exchange->measures = calloc(measuring, sizeof(struct io_measure));
    if (!exchange->all_measured || !exchange->measures || !exchange->gathered ||
        !exchange->requests || !exchange->loads || !exchange->sums) {
        exchange_destroy(exchange);
        return NULL;
    }
    return exchange;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's
static void sum_loads(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        io_load_add((struct io_load *)to + i, ((const struct io_load *)from)[i]);
}

void exchange_start(struct exchange *exchange, MPI_Comm comm, struct report *report,
                    struct skew_span latest)
{
    exchange->comm = comm;
    exchange->report = report;
    exchange->filling_since_us = clock_now_us();
    exchange->skew_ns = skew_of_wall_clock();
    exchange->origin_ns = latest.left_ns + exchange->skew_ns;
    exchange->latest = latest;
    exchange->pending[0] = exchange->pending[1] = MPI_REQUEST_NULL;
    PMPI_Type_contiguous(WORDS, MPI_INT64_T, &exchange->load_type);
    PMPI_Type_commit(&exchange->load_type);
    PMPI_Op_create(sum_loads, true, &exchange->load_sum);
}

static void dequeue(struct exchange *exchange, struct queued *queued)
{
    exchange->queued_view_bytes -= queued->weight;
    io_view_release(queued->part.view);
    *queued = (struct queued){ 0 };
}

void exchange_destroy(struct exchange *exchange)
{
    if (exchange == NULL)
        return;
    if (exchange->comm != MPI_COMM_NULL) {
        PMPI_Type_free(&exchange->load_type);
        PMPI_Op_free(&exchange->load_sum);
    }
    for (int64_t i = 0; i <= MIN(exchange->issued, QUEUE_MAX - 1); i++)
        io_view_release(exchange->queue[i].part.view);
    free(exchange->all_measured);
    free(exchange->measures);
    free(exchange->gathered);
    free(exchange->requests);
    free(exchange->loads);
    free(exchange->sums);
    free(exchange);
}

static bool is_full(const struct exchange *exchange)
{
    return exchange->issued - exchange->recorded >= QUEUE_MAX ||
           exchange->queued_view_bytes > QUEUED_VIEWS_MAX;
}

/* Counting makes all ranks stop at the same calls, before the queue of any can fill. */
bool exchange_needs_room(const struct exchange *exchange)
{
    return exchange->issued % (QUEUE_MAX / 2) == 0 || is_full(exchange);
}

void exchange_add(struct exchange *exchange, const struct exchange_part *part)
{
    bool full = is_full(exchange);
    const struct queued *previous = &exchange->queue[exchange->issued % QUEUE_MAX];
    exchange->issued++;
    exchange->lost += full && part->activity == IO_COLLECTIVE;
    if (full || exchange->stage == FINISHED)
        return;
    struct queued *queued = &exchange->queue[exchange->issued % QUEUE_MAX];
    *queued = (struct queued){ .part = *part, .number = exchange->issued };
    if (part->view != NULL) {
        io_view_hold(part->view);
        queued->weight = part->view == previous->part.view ? 0 : io_view_memory(part->view);
        exchange->queued_view_bytes += queued->weight;
    }
}

/* This round's call number `index`, from 0, or NULL if it was not queued here. */
static struct queued *queued_call(struct exchange *exchange, int index)
{
    int64_t number = exchange->recorded + index + 1;
    struct queued *queued = &exchange->queue[number % QUEUE_MAX];
    return queued->number == number ? queued : NULL;
}

/* Small batches keep the report fresh and the queued views few; large ones make calls cheap. */
static int64_t propose_batch(struct exchange *exchange)
{
    int64_t through = exchange->recorded + exchange->batch;
    uint64_t now_us = clock_now_us();
    int64_t took_us = (int64_t)(now_us - exchange->filling_since_us) + 1;
    exchange->filling_since_us = now_us;
    if (exchange->finishing)
        return exchange->batch_max;
    int64_t size = MIN(through / BATCH_GROWTH, (int64_t)exchange->batch * BATCH_US / took_us);
    int64_t weight = (int64_t)exchange->queued_view_bytes / exchange->batch + 1;
    size = MIN(size, (int64_t)QUEUED_VIEWS_MAX / 4 / weight);
    size = MAX(size, exchange->issued - through);
    return MIN(MAX(size, 1), exchange->batch_max);
}

static int start_gathering(struct exchange *exchange)
{
    exchange->sent[0].header.issued = exchange->issued;
    exchange->sent[0].header.finishing = exchange->finishing;
    exchange->sent[0].header.next_batch = propose_batch(exchange);
    exchange->sent[1].clock = (struct skew_span){ exchange->latest.entered_ns + exchange->skew_ns,
                                                  exchange->latest.left_ns + exchange->skew_ns };
    for (int i = 0; i < exchange->batch; i++) {
        const struct queued *queued = queued_call(exchange, i);
        exchange->sent[HEADER_SLOTS + i].request =
            queued ? queued->part.request : (struct io_request){ .bytes = IO_REQUEST_UNKNOWN };
    }
    int words = (HEADER_SLOTS + exchange->batch) * WORDS;
    exchange->stage = GATHERING;
    exchange->gathering_since_ns = clock_now_ns();
    return PMPI_Iallgather(exchange->sent, words, MPI_INT64_T, exchange->gathered, words,
                           MPI_INT64_T, exchange->comm, &exchange->pending[0]);
}

static const union slot *slots_of(const struct exchange *exchange, int rank)
{
    return exchange->gathered + (size_t)rank * (size_t)(HEADER_SLOTS + exchange->batch);
}

/* Work out a call from the gathered requests. The result lasts until the next is worked out. */
static struct io_call analyse(struct exchange *exchange, int index,
                              const struct exchange_part *part, struct io_division *division)
{
    size_t ranks = (size_t)exchange->ranks;
    for (int rank = 0; rank < exchange->ranks; rank++)
        exchange->requests[rank] = slots_of(exchange, rank)[HEADER_SLOTS + index].request;
    struct io_call call = {
        .function = part->function,
        .op = part->op,
        .outcome = io_decide(&part->rules, part->op, exchange->requests, ranks),
        .requests = exchange->requests,
        .division = division,
        .loads = exchange->sums + (size_t)index * (size_t)exchange->aggregators,
        .measures = exchange->measures,
    };
    if (io_is_two_phase(call.outcome))
        *division = io_divide(&part->rules, exchange->requests, ranks);
    return call;
}

static int start_measuring(struct exchange *exchange)
{
    exchange->skew_ns =
        skew_correct(exchange->skew_ns, exchange->latest, slots_of(exchange, 0)[1].clock);
    exchange->latest = (struct skew_span){ exchange->gathering_since_ns, clock_now_ns() };
    for (int i = 0; i < exchange->batch; i++) {
        const struct queued *queued = queued_call(exchange, i);
        struct io_measure *measure = &exchange->measured[i];
        *measure = queued ? queued->part.measure : (struct io_measure){ .sight = IO_SIGHT_NONE };
        measure->entered_ns += exchange->skew_ns;
        measure->left_ns += exchange->skew_ns;
    }
    int size = exchange->batch * (int)sizeof(struct io_measure);
    return PMPI_Igather(exchange->measured, size, MPI_BYTE, exchange->all_measured, size, MPI_BYTE,
                        0, exchange->comm, &exchange->pending[1]);
}

static int start_summing(struct exchange *exchange)
{
    int count = exchange->batch * exchange->aggregators;
    memset(exchange->loads, 0, (size_t)count * sizeof *exchange->loads);
    for (int i = 0; i < exchange->batch; i++) {
        const struct queued *queued = queued_call(exchange, i);
        struct io_division division;
        if (queued != NULL && queued->part.request.bytes > 0 &&
            io_is_two_phase(analyse(exchange, i, &queued->part, &division).outcome))
            io_view_spread(queued->part.view, queued->part.skipped, queued->part.request.bytes,
                           &division, exchange->loads + (size_t)i * (size_t)exchange->aggregators);
    }
    exchange->stage = SUMMING;
    return PMPI_Ireduce(exchange->loads, exchange->sums, count, exchange->load_type,
                        exchange->load_sum, 0, exchange->comm, &exchange->pending[0]);
}

static void pick_measures(struct exchange *exchange, int index)
{
    for (int rank = 0; rank < exchange->ranks; rank++) {
        struct io_measure *measure = &exchange->measures[rank];
        *measure = exchange->all_measured[(size_t)rank * (size_t)exchange->batch + (size_t)index];
        measure->entered_ns -= exchange->origin_ns;
        measure->left_ns -= exchange->origin_ns;
    }
}

static void record_calls(struct exchange *exchange, int64_t count)
{
    struct io_record *record = publish_edit(exchange->report);
    for (int i = 0; i < count; i++) {
        const struct queued *queued = queued_call(exchange, i);
        if (queued == NULL) {
            io_record_lost_calls(record, exchange->lost);
            exchange->lost = 0;
            continue;
        }
        pick_measures(exchange, i);
        if (queued->part.activity == IO_COLLECTIVE) {
            struct io_division division;
            struct io_call call = analyse(exchange, i, &queued->part, &division);
            io_record_call(record, &call);
        } else {
            io_record_meeting(record, queued->part.activity, exchange->measures);
        }
    }
    publish_edited(exchange->report);
}

static void end_round(struct exchange *exchange)
{
    int64_t issued = 0;
    int64_t next_batch = exchange->batch_max;
    bool finishing = true;
    for (int rank = 0; rank < exchange->ranks; rank++) {
        const union slot *slot = slots_of(exchange, rank);
        issued = MAX(issued, slot->header.issued);
        next_batch = MIN(next_batch, slot->header.next_batch);
        finishing = finishing && slot->header.finishing;
    }
    int64_t count = MIN(exchange->batch, issued - exchange->recorded);
    if (exchange->report != NULL && count > 0)
        record_calls(exchange, count);
    for (int i = 0; i < count; i++) {
        struct queued *queued = queued_call(exchange, i);
        if (queued != NULL)
            dequeue(exchange, queued);
    }
    exchange->recorded += count;
    exchange->batch = (int)next_batch;
    exchange->stage = finishing && exchange->recorded == issued ? FINISHED : FILLING;
}

/* Go as far as is possible without waiting. Returns whether a round is left under way. */
static bool step(struct exchange *exchange)
{
    int result = MPI_SUCCESS;
    while (exchange->stage != FINISHED && result == MPI_SUCCESS) {
        if (exchange->stage == FILLING) {
            if (!exchange->finishing && exchange->issued < exchange->recorded + exchange->batch)
                return false;
            result = start_gathering(exchange);
            continue;
        }
        int complete = 0;
        MPI_Status statuses[2];
        result = PMPI_Testall(2, exchange->pending, &complete, statuses);
        if (result != MPI_SUCCESS)
            break;
        if (!complete)
            return true;
        if (exchange->stage == SUMMING)
            end_round(exchange);
        else if ((result = start_measuring(exchange)) == MPI_SUCCESS)
            result = start_summing(exchange);
    }
    exchange->stage = FINISHED;
    return false;
}

void exchange_advance(struct exchange *exchange, int patience_ms)
{
    if (!step(exchange) || patience_ms == 0)
        return;
    uint64_t deadline_ms = clock_deadline_ms(patience_ms);
    while (!exchange->impatient && step(exchange)) {
        exchange->impatient = clock_left_ms(deadline_ms) == 0;
        sched_yield(); /* MPI yields in its own waits, but not in a test */
    }
}

bool exchange_finish(struct exchange *exchange)
{
    exchange->finishing = true;
    step(exchange);
    return exchange->stage == FINISHED;
}

/* What is known of one opening of a file, in bounded memory. */
#include "io/model/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "io/model/stored.h"
#include "io/model/table.h"
#include "io/model/timing.h"
#include "lib/base/object.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

enum {
    /* For the tables, of the 1 MiB that the registry takes. The rest is for names and hints. */
    STORED_BYTES_MAX = 880 * 1024,
    CALL_BYTES = 80, /* of a listed call, beside its tables */
};

static const char *const outcome_names[IO_OUTCOMES] = {
    [IO_INTERLEAVED] = "interleaved",         [IO_ENABLED] = "enabled",
    [IO_NOT_INTERLEAVED] = "not_interleaved", [IO_DISABLED] = "disabled",
    [IO_NOT_MODELLED] = "not_modelled",       [IO_FAILED] = "failed",
    [IO_NOT_RECORDED] = "not_recorded",
};

struct total {
    json_int_t calls;
    json_int_t bytes;
};

struct rank {
    int node;          /* its place among the record's nodes */
    struct total busy; /* over the calls in which it aggregated data */
};

/* Sums over the two-phase calls that moved data. */
struct balance {
    json_int_t calls;
    json_int_t busiest_bytes; /* what each call's busiest aggregator handled */
    json_int_t even_bytes;    /* what it would have, had the busy ones shared alike */
    json_int_t most_busy;     /* the most aggregators that any call kept busy */
    json_int_t widened_calls; /* in which an empty request doubled the range, or more */
    json_int_t shared_blocks; /* written by two aggregators in one call */
};

struct io_record {
    json_t *fixed; /* the fields that are settled at open */
    json_t *hints;
    json_t *ignored;
    json_t *calls;
    size_t listed_rows;
    json_int_t call_count;
    json_int_t lost_calls;
    struct total totals[IO_OPS][IO_OUTCOMES];
    struct balance balance;
    int64_t block_bytes;
    enum io_source source;
    bool closed;
    json_int_t compared_calls; /* in which the model could be held against what was seen */
    json_int_t disagreeing_calls;
    struct io_timing *timing; /* NULL in a plan */
    int aggregator_count;
    int *aggregators;
    int ranks;
    struct rank by_rank[];
};

const char *io_op_name(json_int_t op)
{
    return op == IO_READ ? "read" : "write";
}

json_t *io_outcome_json(json_int_t op, json_int_t outcome)
{
    enum io_outcome known =
        outcome >= 0 && outcome < IO_OUTCOMES ? (enum io_outcome)outcome : IO_NOT_RECORDED;
    return json_pack("{s:s, s:o, s:s}", "op", io_op_name(op), "two_phase",
                     known >= IO_NOT_MODELLED ? json_null() : json_boolean(io_is_two_phase(known)),
                     "reason", outcome_names[known]);
}

const char *io_json_hint(void *hints, const char *key)
{
    return json_string_value(json_object_get(hints, key));
}

/* Each node with its host name and its ranks, in the order of their lowest ranks. `places` gets
 * each rank's index in that. */
static json_t *nodes_json(const struct io_opening *opening, int *places)
{
    json_t *nodes = json_array();
    json_t *places_by_name = json_object();
    for (int rank = 0; rank < opening->ranks; rank++) {
        const char *name = opening->nodes[rank];
        if (json_object_get(places_by_name, name) == NULL) {
            json_object_set_new_nocheck(places_by_name, name,
                                        json_integer((json_int_t)json_array_size(nodes)));
            json_array_append_new(
                nodes, json_pack("{s:o, s:o, s:[]}", "name", utf8_json_string(name), "host",
                                 utf8_json_string(opening->hosts[rank]), "ranks"));
        }
        places[rank] = (int)number_at(places_by_name, name);
        json_array_append_new(json_object_get(json_array_get(nodes, (size_t)places[rank]), "ranks"),
                              json_integer(rank));
    }
    json_decref(places_by_name);
    return nodes;
}

static json_t *sources_json(const struct io_record *record)
{
    static const char *const aggregators[] = {
        [IO_SOURCE_MPI] = "mpi",         [IO_SOURCE_COMPUTED] = "computed",
        [IO_SOURCE_UNKNOWN] = "unknown", [IO_SOURCE_SEEN] = "seen",
        [IO_SOURCE_PLAN] = "computed",
    };
    const char *read = record->source == IO_SOURCE_PLAN ? "computed" : "mpi";
    bool modelled = io_record_knows_aggregators(record) &&
                    io_rules_from_hints(io_json_hint, record->hints).modelled;
    const char *derived = modelled ? "computed" : "unknown";
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "hints", read, "aggregators",
                     aggregators[record->source], "requests",
                     record->source == IO_SOURCE_SEEN ? "unknown" : read, "two_phase", derived,
                     "domains", derived, "observed", record->timing != NULL ? "seen" : "unknown");
}

/* Returns false if memory runs out. */
static bool place_ranks(struct io_record *record, const struct io_opening *opening)
{
    int *places = calloc((size_t)opening->ranks, sizeof *places);
    if (places == NULL)
        return false;
    int result = json_object_set_new(record->fixed, "nodes", nodes_json(opening, places));
    for (int rank = 0; rank < opening->ranks; rank++)
        record->by_rank[rank].node = places[rank];
    if (opening->pids != NULL)
        record->timing = io_timing_create(opening->ranks, places, opening->pids);
    free(places);
    return result == 0 && (opening->pids == NULL || record->timing != NULL);
}

struct io_record *io_record_create(const struct io_opening *opening)
{
    size_t ranks = (size_t)opening->ranks;
    struct io_record *record = calloc(1, sizeof *record + ranks * sizeof(struct rank));
    if (record == NULL)
        return NULL;
    record->ranks = opening->ranks;
    record->source = opening->source;
    record->block_bytes = opening->block_bytes;
    record->aggregator_count = opening->aggregator_count;
    record->aggregators = calloc(ranks, sizeof *record->aggregators);
    for (int i = 0; record->aggregators != NULL && i < opening->aggregator_count; i++)
        record->aggregators[i] = opening->aggregators[i];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    record->fixed =
        json_pack("{s:i, s:o, s:I, s:i, s:s*, s:I}", "version", IO_RECORD_VERSION, "path",
                  utf8_json_string(opening->path), "opened_us",
                  (json_int_t)now.tv_sec * 1000000 + now.tv_nsec / 1000, "ranks", opening->ranks,
                  "library", opening->library, "block_bytes", (json_int_t)opening->block_bytes);
    record->hints = json_object();
    record->ignored = json_array();
    record->calls = json_array();
    if (!record->fixed || !record->hints || !record->ignored || !record->calls ||
        !record->aggregators || !place_ranks(record, opening)) {
        io_record_destroy(record);
        return NULL;
    }
    return record;
}

void io_record_destroy(struct io_record *record)
{
    if (record == NULL)
        return;
    io_timing_destroy(record->timing);
    free(record->aggregators);
    json_decref(record->fixed);
    json_decref(record->hints);
    json_decref(record->ignored);
    json_decref(record->calls);
    free(record);
}

bool io_record_knows_aggregators(const struct io_record *record)
{
    return record->source != IO_SOURCE_UNKNOWN && record->source != IO_SOURCE_SEEN;
}

/* Programs repeat their hints with every view, so each key and value is noted once. */
static bool is_noted(const struct io_record *record, const char *key, const json_t *value)
{
    size_t i;
    json_t *hint;
    json_array_foreach (record->ignored, i, hint) {
        if (strcmp(io_json_hint(hint, "key"), key) == 0 &&
            json_equal(json_object_get(hint, "asked"), value))
            return true;
    }
    return false;
}

void io_record_hints(struct io_record *record, json_t *in_effect, json_t *asked, const char *when)
{
    if (record->source == IO_SOURCE_SEEN) {
        /* Open MPI does not tell all that is in effect, so none can be called ignored. */
        json_object_update(record->hints, asked);
        json_object_update(record->hints, in_effect);
        return;
    }
    json_object_clear(record->hints);
    json_object_update(record->hints, in_effect);
    json_object_del(record->hints, "romio_aggregator_list"); /* "aggregators" has all of it */

    const char *key;
    json_t *value;
    json_object_foreach (asked, key, value) {
        const char *actual = io_json_hint(in_effect, key);
        if ((actual != NULL && strcasecmp(actual, json_string_value(value)) == 0) ||
            json_array_size(record->ignored) == IO_RECORD_IGNORED_MAX ||
            is_noted(record, key, value))
            continue;
        json_array_append_new(record->ignored,
                              json_pack("{s:s, s:O, s:s?, s:s}", "key", key, "asked", value,
                                        "in_effect", actual, "when", when));
    }
}

static void add_to_total(struct total *total, int64_t bytes)
{
    total->calls++;
    total->bytes += bytes;
}

static bool was_widened(const struct io_record *record, const struct io_call *call)
{
    struct io_load data = { 0 };
    for (int i = 0; i < record->aggregator_count; i++)
        io_load_add(&data, call->loads[i]);
    return call->division->high - call->division->low + 1 >= 2 * (data.last - data.first + 1);
}

static void weigh(struct io_record *record, const struct io_call *call, int64_t bytes)
{
    struct balance *balance = &record->balance;
    /* Domains narrower than a block cannot help sharing one. */
    int64_t block = call->op == IO_WRITE && record->block_bytes <= call->division->width
                        ? record->block_bytes
                        : 0;
    const struct io_load *previous = NULL;
    int64_t busiest = 0;
    int busy = 0;
    for (int i = 0; i < record->aggregator_count; i++) {
        const struct io_load *load = &call->loads[i];
        if (load->bytes == 0)
            continue;
        add_to_total(&record->by_rank[record->aggregators[i]].busy, load->bytes);
        busy++;
        busiest = MAX(busiest, load->bytes);
        if (block > 0 && previous != NULL && previous->last / block == load->first / block)
            balance->shared_blocks++;
        previous = load;
    }
    if (busy == 0)
        return;
    balance->calls++;
    balance->busiest_bytes += busiest;
    balance->even_bytes += (bytes + busy - 1) / busy;
    balance->most_busy = MAX(balance->most_busy, busy);
    balance->widened_calls += was_widened(record, call);
}

/* The least that any rank saw of a call. */
static enum io_sight sight_of(const struct io_record *record, const struct io_call *call)
{
    int64_t sight = call->measures == NULL ? IO_SIGHT_NONE : IO_SIGHT_WHOLE;
    for (int rank = 0; sight != IO_SIGHT_NONE && rank < record->ranks; rank++)
        sight = MIN(sight, call->measures[rank].sight);
    return (enum io_sight)sight;
}

/* Whether just those ranks touched the file that the model says, from the first byte that it says
 * to the last. */
static bool model_holds(const struct io_record *record, const struct io_call *call)
{
    bool two_phase = io_is_two_phase(call->outcome);
    int unexplained = 0;
    for (int rank = 0; rank < record->ranks; rank++)
        unexplained += call->measures[rank].moved.bytes > 0;
    for (int i = 0; i < (two_phase ? record->aggregator_count : record->ranks); i++) {
        const struct io_request *request = &call->requests[i];
        struct io_load computed =
            two_phase ? call->loads[i]
                      : (struct io_load){ request->bytes, request->start, request->end };
        struct io_load seen = call->measures[two_phase ? record->aggregators[i] : i].moved;
        if (computed.bytes == 0)
            continue;
        if (seen.bytes == 0 || seen.first != computed.first || seen.last != computed.last)
            return false;
        unexplained--;
    }
    return unexplained == 0;
}

static json_t *domains_json(struct io_record *record, const struct io_call *call)
{
    struct io_table table = { 0 };
    for (int i = 0; io_is_two_phase(call->outcome) && i < record->aggregator_count; i++) {
        const struct io_load *load = &call->loads[i];
        if (load->bytes == 0)
            continue;
        IO_TABLE_ADD(&table, record->aggregators[i], load->first, load->last, load->bytes,
                     io_domain_start(call->division, i),
                     io_domain_start(call->division, i + 1) - 1);
        record->listed_rows++;
    }
    return io_table_finish(&table);
}

static json_t *requests_json(struct io_record *record, const struct io_call *call)
{
    struct io_table table = { 0 };
    for (int rank = 0; rank < record->ranks; rank++) {
        const struct io_request *request = &call->requests[rank];
        if (request->bytes <= 0)
            continue;
        IO_TABLE_ADD(&table, rank, request->start, request->end, request->bytes);
        record->listed_rows++;
    }
    return io_table_finish(&table);
}

/* These rows repeat the domains or the requests, and so count only where there is no model. */
static json_t *moved_json(struct io_record *record, const struct io_call *call)
{
    struct io_table table = { 0 };
    for (int rank = 0; rank < record->ranks; rank++) {
        const struct io_measure *measure = &call->measures[rank];
        if (measure->moved.bytes == 0)
            continue;
        IO_TABLE_ADD(&table, rank, measure->moved.first, measure->moved.last, measure->moved.bytes,
                     io_table_time(measure->disk_ns));
        record->listed_rows += call->outcome >= IO_NOT_MODELLED;
    }
    return io_table_finish(&table);
}

static json_t *split_json(const struct io_split *split)
{
    struct io_table table = { 0 };
    IO_TABLE_ADD(&table, io_table_time(split->start_ns), io_table_time(split->wait_ns),
                 io_table_time(split->exchange_ns), io_table_time(split->disk_ns),
                 split->last_rank);
    return io_table_finish(&table);
}

/* What is worked out about a call, whether it is listed or not. */
struct findings {
    int64_t bytes;
    bool seen; /* which bytes each rank moved */
    bool disagrees;
    bool timed;
    struct io_split split;
};

static void list_call(struct io_record *record, const struct io_call *call,
                      const struct findings *findings)
{
    bool has_requests = record->source != IO_SOURCE_SEEN && record->ranks <= IO_RECORD_REQUESTS_MAX;
    struct io_table facts = { 0 };
    IO_TABLE_ADD(&facts, record->call_count, findings->bytes, findings->disagrees);
    json_array_append_new(
        record->calls, json_pack("[s, i, i, o, o, o?, o?, o?]", call->function, call->op,
                                 call->outcome, io_table_finish(&facts), domains_json(record, call),
                                 has_requests ? requests_json(record, call) : NULL,
                                 findings->timed ? split_json(&findings->split) : NULL,
                                 findings->seen ? moved_json(record, call) : NULL));
}

/* Without a model, a call's aggregators are the ranks that were seen to do its I/O. */
static void credit_movers(struct io_record *record, const struct io_call *call)
{
    for (int rank = 0; rank < record->ranks; rank++) {
        if (call->measures[rank].moved.bytes > 0)
            add_to_total(&record->by_rank[rank].busy, call->measures[rank].moved.bytes);
    }
}

void io_record_call(struct io_record *record, const struct io_call *call)
{
    enum io_sight sight = sight_of(record, call);
    struct findings findings = { .seen = sight >= IO_SIGHT_SHORT };
    for (int rank = 0; rank < record->ranks; rank++)
        findings.bytes += MAX(call->requests[rank].bytes, 0);
    record->call_count++;
    add_to_total(&record->totals[call->op][call->outcome], findings.bytes);
    if (io_is_two_phase(call->outcome))
        weigh(record, call, findings.bytes);
    if (call->outcome >= IO_NOT_MODELLED && findings.seen)
        credit_movers(record, call);
    if (call->outcome < IO_NOT_MODELLED && sight == IO_SIGHT_WHOLE) {
        findings.disagrees = !model_holds(record, call);
        record->compared_calls++;
        record->disagreeing_calls += findings.disagrees;
    }
    findings.timed = sight != IO_SIGHT_NONE &&
                     io_timing_meet(record->timing, IO_COLLECTIVE, call->measures, &findings.split);
    if (record->call_count <= IO_RECORD_CALLS_MAX && record->listed_rows < IO_RECORD_ROWS_MAX)
        list_call(record, call, &findings);
}

void io_record_lost_calls(struct io_record *record, int64_t count)
{
    record->call_count += count;
    record->lost_calls += count;
}

void io_record_meeting(struct io_record *record, enum io_activity activity,
                       const struct io_measure *measures)
{
    struct io_split split;
    io_timing_meet(record->timing, activity, measures, &split);
}

const char *io_record_tally(struct io_record *record, int rank, const struct io_tally *tally,
                            int64_t grown[IO_OPS])
{
    struct io_tally *kept = io_timing_tally(record->timing, rank);
    for (enum io_op op = 0; op < IO_OPS; op++)
        grown[op] = tally->moved[op].bytes - kept->moved[op].bytes;
    *kept = *tally;
    const json_t *nodes = json_object_get(record->fixed, "nodes");
    return text_at(json_array_get(nodes, (size_t)record->by_rank[rank].node), "name");
}

void io_record_close(struct io_record *record)
{
    record->closed = true;
}

static json_t *aggregators_json(const struct io_record *record, int64_t *room)
{
    struct io_table table = { 0 };
    bool seen = record->source == IO_SOURCE_SEEN;
    for (int i = 0; i < (seen ? record->ranks : record->aggregator_count); i++) {
        int rank = seen ? i : record->aggregators[i];
        const struct total *busy = &record->by_rank[rank].busy;
        if (!seen || busy->calls > 0)
            IO_TABLE_ADD(&table, rank, busy->calls, busy->bytes);
    }
    *room -= (int64_t)table.size;
    return io_table_finish(&table);
}

static json_t *totals_json(const struct io_record *record)
{
    json_t *totals = json_array();
    for (enum io_op op = 0; op < IO_OPS; op++) {
        for (enum io_outcome outcome = 0; outcome < IO_OUTCOMES; outcome++) {
            const struct total *total = &record->totals[op][outcome];
            if (total->calls == 0)
                continue;
            json_t *row = io_outcome_json(op, outcome);
            json_object_update_new(
                row, json_pack("{s:I, s:I}", "calls", total->calls, "bytes", total->bytes));
            json_array_append_new(totals, row);
        }
    }
    return totals;
}

/* As many of the listed calls as there is room for. */
static json_t *calls_json(const struct io_record *record, int64_t room)
{
    json_t *calls = json_array();
    size_t i;
    json_t *call;
    json_array_foreach (record->calls, i, call) {
        room -= CALL_BYTES;
        for (size_t table = IO_STORED_FACTS; table <= IO_STORED_MOVED; table++)
            room -= (int64_t)json_string_length(json_array_get(call, table));
        if (room < 0)
            break;
        json_array_append(calls, call);
    }
    return calls;
}

static json_t *balance_json(const struct balance *balance)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "calls", balance->calls, "busiest_bytes",
                     balance->busiest_bytes, "even_bytes", balance->even_bytes, "most_busy",
                     balance->most_busy, "widened_calls", balance->widened_calls, "shared_blocks",
                     balance->shared_blocks);
}

json_t *io_record_json(const struct io_record *record)
{
    int64_t room = STORED_BYTES_MAX;
    json_t *aggregators = aggregators_json(record, &room);
    json_t *timing = record->timing == NULL ? NULL : io_timing_json(record->timing, &room);
    json_t *calls = calls_json(record, room);
    json_t *file = json_copy(record->fixed);
    json_t *changing =
        json_pack("{s:o, s:b, s:o, s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:o, s:o, s:o, s:o*}",
                  "sources", sources_json(record), "closed", record->closed, "hints",
                  json_copy(record->hints), "ignored_hints", json_copy(record->ignored),
                  "aggregators", aggregators, "call_count", record->call_count, "folded_calls",
                  record->call_count - record->lost_calls - (json_int_t)json_array_size(calls),
                  "lost_calls", record->lost_calls, "compared_calls", record->compared_calls,
                  "disagreeing_calls", record->disagreeing_calls, "totals", totals_json(record),
                  "balance", balance_json(&record->balance), "calls", calls, "timing", timing);
    if (json_object_update_new(file, changing) == 0)
        return file;
    json_decref(file);
    return NULL;
}

/* What is known of one opening of a file, in bounded memory. */
#include "io/model/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "lib/base/utf8.h"
#include "lib/base/util.h"

static const char *const op_names[IO_OPS] = { [IO_WRITE] = "write", [IO_READ] = "read" };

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

struct aggregator {
    int rank;
    json_t *node;
    struct total busy; /* over the calls in which it had data */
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
    int ranks;
    int aggregator_count;
    struct aggregator aggregators[];
};

const char *io_json_hint(void *hints, const char *key)
{
    return json_string_value(json_object_get(hints, key));
}

/* Each node with its host name and its ranks, in the order of their lowest ranks. */
static json_t *nodes_json(const struct io_opening *opening)
{
    json_t *nodes = json_array();
    json_t *ranks_by_name = json_object();
    for (int rank = 0; rank < opening->ranks; rank++) {
        const char *name = opening->nodes[rank];
        json_t *ranks = json_object_get(ranks_by_name, name);
        if (ranks == NULL) {
            json_object_set_new_nocheck(ranks_by_name, name, json_array());
            ranks = json_object_get(ranks_by_name, name);
            json_array_append_new(
                nodes, json_pack("{s:o, s:o, s:O}", "name", utf8_json_string(name), "host",
                                 utf8_json_string(opening->hosts[rank]), "ranks", ranks));
        }
        json_array_append_new(ranks, json_integer(rank));
    }
    json_decref(ranks_by_name);
    return nodes;
}

static json_t *sources_json(const struct io_record *record)
{
    const char *read = record->source == IO_SOURCE_PLAN ? "computed" : "mpi";
    const char *aggregators = record->source == IO_SOURCE_MPI       ? "mpi"
                              : record->source == IO_SOURCE_UNKNOWN ? "unknown"
                                                                    : "computed";
    bool modelled = io_record_knows_aggregators(record) &&
                    io_rules_from_hints(io_json_hint, record->hints).modelled;
    const char *derived = modelled ? "computed" : "unknown";
    return json_pack("{s:s, s:s, s:s, s:s, s:s}", "hints", read, "aggregators", aggregators,
                     "requests", read, "two_phase", derived, "domains", derived);
}

struct io_record *io_record_create(const struct io_opening *opening)
{
    size_t count = (size_t)opening->aggregator_count;
    struct io_record *record = calloc(1, sizeof *record + count * sizeof(struct aggregator));
    if (record == NULL)
        return NULL;
    record->ranks = opening->ranks;
    record->source = opening->source;
    record->block_bytes = opening->block_bytes;
    record->aggregator_count = opening->aggregator_count;
    for (size_t i = 0; i < count; i++) {
        record->aggregators[i].rank = opening->aggregators[i];
        record->aggregators[i].node = utf8_json_string(opening->nodes[opening->aggregators[i]]);
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    record->fixed =
        json_pack("{s:i, s:o, s:I, s:i, s:o, s:I}", "version", IO_RECORD_VERSION, "path",
                  utf8_json_string(opening->path), "opened_us",
                  (json_int_t)now.tv_sec * 1000000 + now.tv_nsec / 1000, "ranks", opening->ranks,
                  "nodes", nodes_json(opening), "block_bytes", (json_int_t)opening->block_bytes);
    record->hints = json_object();
    record->ignored = json_array();
    record->calls = json_array();
    if (!record->fixed || !record->hints || !record->ignored || !record->calls) {
        io_record_destroy(record);
        return NULL;
    }
    return record;
}

void io_record_destroy(struct io_record *record)
{
    if (record == NULL)
        return;
    for (int i = 0; i < record->aggregator_count; i++)
        json_decref(record->aggregators[i].node);
    json_decref(record->fixed);
    json_decref(record->hints);
    json_decref(record->ignored);
    json_decref(record->calls);
    free(record);
}

bool io_record_knows_aggregators(const struct io_record *record)
{
    return record->source != IO_SOURCE_UNKNOWN;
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
        record->aggregators[i].busy.calls++;
        record->aggregators[i].busy.bytes += load->bytes;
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

static json_t *domains_json(const struct io_record *record, const struct io_call *call)
{
    json_t *domains = json_array();
    for (int i = 0; io_is_two_phase(call->outcome) && i < record->aggregator_count; i++) {
        const struct io_load *load = &call->loads[i];
        if (load->bytes == 0)
            continue;
        json_array_append_new(
            domains,
            json_pack("{s:i, s:I, s:I, s:I, s:I, s:I}", "rank", record->aggregators[i].rank,
                      "first", (json_int_t)load->first, "last", (json_int_t)load->last, "bytes",
                      (json_int_t)load->bytes, "assigned_first",
                      (json_int_t)io_domain_start(call->division, i), "assigned_last",
                      (json_int_t)io_domain_start(call->division, i + 1) - 1));
    }
    return domains;
}

static json_t *requests_json(const struct io_record *record, const struct io_call *call)
{
    json_t *requests = json_array();
    for (int rank = 0; rank < record->ranks; rank++) {
        const struct io_request *request = &call->requests[rank];
        if (request->bytes > 0)
            json_array_append_new(requests, json_pack("{s:i, s:I, s:I, s:I}", "rank", rank, "first",
                                                      (json_int_t)request->start, "last",
                                                      (json_int_t)request->end, "bytes",
                                                      (json_int_t)request->bytes));
    }
    return requests;
}

static json_t *two_phase_json(enum io_outcome outcome)
{
    return outcome >= IO_NOT_MODELLED ? json_null() : json_boolean(io_is_two_phase(outcome));
}

static void list_call(struct io_record *record, const struct io_call *call, int64_t bytes)
{
    json_t *listed =
        json_pack("{s:I, s:s, s:s, s:o, s:s, s:I, s:o, s:o*}", "number", record->call_count, "op",
                  op_names[call->op], "function", call->function, "two_phase",
                  two_phase_json(call->outcome), "reason", outcome_names[call->outcome], "bytes",
                  (json_int_t)bytes, "domains", domains_json(record, call), "requests",
                  record->ranks <= IO_RECORD_REQUESTS_MAX ? requests_json(record, call) : NULL);
    record->listed_rows += json_array_size(json_object_get(listed, "domains")) +
                           json_array_size(json_object_get(listed, "requests"));
    json_array_append_new(record->calls, listed);
}

void io_record_call(struct io_record *record, const struct io_call *call)
{
    int64_t bytes = 0;
    for (int rank = 0; rank < record->ranks; rank++)
        bytes += MAX(call->requests[rank].bytes, 0);
    record->call_count++;
    record->totals[call->op][call->outcome].calls++;
    record->totals[call->op][call->outcome].bytes += bytes;
    if (io_is_two_phase(call->outcome))
        weigh(record, call, bytes);
    if (record->call_count <= IO_RECORD_CALLS_MAX && record->listed_rows < IO_RECORD_ROWS_MAX)
        list_call(record, call, bytes);
}

void io_record_lost_call(struct io_record *record)
{
    record->call_count++;
    record->lost_calls++;
}

void io_record_close(struct io_record *record)
{
    record->closed = true;
}

static json_t *aggregators_json(const struct io_record *record)
{
    json_t *aggregators = json_array();
    for (int i = 0; i < record->aggregator_count; i++) {
        const struct aggregator *aggregator = &record->aggregators[i];
        json_array_append_new(aggregators,
                              json_pack("{s:i, s:O, s:I, s:I}", "rank", aggregator->rank, "node",
                                        aggregator->node, "calls", aggregator->busy.calls, "bytes",
                                        aggregator->busy.bytes));
    }
    return aggregators;
}

static json_t *totals_json(const struct io_record *record)
{
    json_t *totals = json_array();
    for (enum io_op op = 0; op < IO_OPS; op++) {
        for (enum io_outcome outcome = 0; outcome < IO_OUTCOMES; outcome++) {
            const struct total *total = &record->totals[op][outcome];
            if (total->calls > 0)
                json_array_append_new(
                    totals, json_pack("{s:s, s:o, s:s, s:I, s:I}", "op", op_names[op], "two_phase",
                                      two_phase_json(outcome), "reason", outcome_names[outcome],
                                      "calls", total->calls, "bytes", total->bytes));
        }
    }
    return totals;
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
    json_t *file = json_copy(record->fixed);
    json_t *changing = json_pack(
        "{s:o, s:b, s:o, s:o, s:o, s:I, s:I, s:I, s:o, s:o, s:o}", "sources", sources_json(record),
        "closed", record->closed, "hints", json_copy(record->hints), "ignored_hints",
        json_copy(record->ignored), "aggregators", aggregators_json(record), "call_count",
        record->call_count, "folded_calls",
        record->call_count - record->lost_calls - (json_int_t)json_array_size(record->calls),
        "lost_calls", record->lost_calls, "totals", totals_json(record), "balance",
        balance_json(&record->balance), "calls", json_copy(record->calls));
    if (json_object_update_new(file, changing) == 0)
        return file;
    json_decref(file);
    return NULL;
}

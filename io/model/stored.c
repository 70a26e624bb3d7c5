/* How a stored record becomes the one that is shown. */
#include "io/model/stored.h"

#include <string.h>

#include "io/model/record.h"
#include "io/model/table.h"
#include "lib/base/object.h"

json_t *io_nodes_by_rank(const json_t *file)
{
    size_t count = 0;
    size_t i;
    json_t *node;
    json_array_foreach (json_object_get(file, "nodes"), i, node)
        count += json_array_size(json_object_get(node, "ranks"));
    json_t *names = json_array();
    while (count-- > 0)
        json_array_append_new(names, json_null());
    json_array_foreach (json_object_get(file, "nodes"), i, node) {
        size_t j;
        json_t *rank;
        json_array_foreach (json_object_get(node, "ranks"), j, rank)
            json_array_set(names, (size_t)json_integer_value(rank), json_object_get(node, "name"));
    }
    return names;
}

/* Begin each row with its rank, which by default is its place, and that rank's node. */
static json_t *with_nodes(json_t *rows, const json_t *nodes)
{
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        json_int_t rank = json_object_get(row, "rank") ? number_at(row, "rank") : (json_int_t)i;
        json_t *named =
            json_pack("{s:I, s:O?}", "rank", rank, "node", json_array_get(nodes, (size_t)rank));
        json_object_update(named, row);
        json_array_set_new(rows, i, named);
    }
    return rows;
}

/* Add the fields of a table's only row. */
static void adopt_row(json_t *object, const json_t *stored, const char *columns)
{
    json_t *rows = io_table_read(stored, columns);
    json_object_update(object, json_array_get(rows, 0));
    json_decref(rows);
}

static void make_boolean(json_t *object, const char *field)
{
    json_object_set_new(object, field, json_boolean(number_at(object, field) != 0));
}

static json_t *expand_call(const json_t *stored)
{
    json_t *call = json_object();
    json_int_t outcome = json_integer_value(json_array_get(stored, IO_STORED_REASON));
    adopt_row(call, json_array_get(stored, IO_STORED_FACTS), IO_FACTS_COLUMNS);
    make_boolean(call, "disagrees");
    json_object_set(call, "function", json_array_get(stored, IO_STORED_FUNCTION));
    json_object_update_new(
        call, io_outcome_json(json_integer_value(json_array_get(stored, IO_STORED_OP)), outcome));
    adopt_row(call, json_array_get(stored, IO_STORED_SPLIT), IO_SPLIT_COLUMNS);
    static const struct {
        enum io_stored_call place;
        const char *field, *columns;
    } tables[] = {
        { IO_STORED_DOMAINS, "domains", IO_DOMAINS_COLUMNS },
        { IO_STORED_REQUESTS, "requests", IO_REQUESTS_COLUMNS },
        { IO_STORED_MOVED, "observed", IO_MOVED_COLUMNS },
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const json_t *table = json_array_get(stored, tables[i].place);
        if (json_is_string(table))
            json_object_set_new(call, tables[i].field, io_table_read(table, tables[i].columns));
    }
    return call;
}

static json_t *expand_transfers(const json_t *stored)
{
    json_t *rows = io_table_read(stored, IO_TRANSFERS_COLUMNS);
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        make_boolean(row, "collective");
        json_object_set_new(row, "op", json_string(io_op_name(number_at(row, "op"))));
    }
    return rows;
}

static json_t *expand_timeline(const json_t *stored, const json_t *nodes)
{
    json_t *lanes = json_array();
    size_t i;
    json_t *lane;
    json_array_foreach (json_object_get(stored, "lanes"), i, lane)
        json_array_append_new(lanes,
                              json_pack("{s:O, s:O, s:O, s:O}", "rank", json_array_get(lane, 0),
                                        "mpi", json_array_get(lane, 1), "disk",
                                        json_array_get(lane, 2), "wait", json_array_get(lane, 3)));
    return json_pack("{s:f, s:o}", "cell_seconds", (double)number_at(stored, "cell_ns") / 1e9,
                     "lanes", with_nodes(lanes, nodes));
}

static void expand_timing(json_t *file, const json_t *timing, const json_t *nodes)
{
    json_t *observed = io_table_read(json_object_get(timing, "observed"), IO_OBSERVED_COLUMNS);
    json_t *times = io_table_read(json_object_get(timing, "times"), IO_TIMES_COLUMNS);
    json_object_update_new(
        file, json_pack("{s:o, s:o, s:o, s:o}", "observed", with_nodes(observed, nodes), "times",
                        with_nodes(times, nodes), "transfers",
                        expand_transfers(json_object_get(timing, "transfers")), "timeline",
                        expand_timeline(json_object_get(timing, "timeline"), nodes)));
    json_t *blames = io_table_read(json_object_get(timing, "nodes"), IO_NODES_COLUMNS);
    size_t i;
    json_t *node;
    json_array_foreach (json_object_get(file, "nodes"), i, node)
        json_object_update(node, json_array_get(blames, i));
    json_decref(blames);
}

void io_stored_expand(json_t *file)
{
    json_object_set_new(file, "observed", json_array());
    if (number_at(file, "version") == 1)
        return;
    json_t *nodes = io_nodes_by_rank(file);
    json_t *aggregators =
        io_table_read(json_object_get(file, "aggregators"), IO_AGGREGATORS_COLUMNS);
    json_object_set_new(file, "aggregators", with_nodes(aggregators, nodes));
    json_t *calls = json_object_get(file, "calls");
    size_t i;
    json_t *call;
    json_array_foreach (calls, i, call)
        json_array_set_new(calls, i, expand_call(call));
    if (json_object_get(file, "timing") != NULL)
        expand_timing(file, json_object_get(file, "timing"), nodes);
    json_object_del(file, "timing");
    json_decref(nodes);
}

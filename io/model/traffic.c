/* What running jobs have read and written on each node. */
#include "io/model/traffic.h"

#include <string.h>

#include "lib/base/object.h"
#include "lib/base/util.h"

static const char *const totals[IO_OPS] = { "bytes_written", "bytes_read" };
static const char *const rates[IO_OPS] = { "bytes_written_per_second", "bytes_read_per_second" };

void io_traffic_add(json_t *nodes, const char *node, const int64_t bytes[IO_OPS])
{
    if (json_object_get(nodes, node) == NULL)
        json_object_set_new(nodes, node, json_object());
    for (enum io_op op = 0; op < IO_OPS; op++)
        add_at(json_object_get(nodes, node), totals[op], bytes[op]);
}

json_t *io_traffic_entry(json_int_t job, json_t *nodes, const json_t *before, int64_t elapsed_ms)
{
    json_t *copy = json_deep_copy(nodes);
    const char *name;
    json_t *figures;
    json_object_foreach (copy, name, figures) {
        const json_t *earlier = json_object_get(json_object_get(before, "nodes"), name);
        for (enum io_op op = 0; op < IO_OPS; op++) {
            long long grown = number_at(figures, totals[op]) - number_at(earlier, totals[op]);
            add_at(figures, rates[op], grown * 1000 / MAX(elapsed_ms, 1));
        }
    }
    return json_pack("{s:i, s:I, s:o}", "version", IO_TRAFFIC_VERSION, "job", job, "nodes", copy);
}

json_t *io_traffic_sum(json_t *entries, json_int_t job, const char *node)
{
    json_t *sum = NULL;
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        if (number_at(entry, "version") != IO_TRAFFIC_VERSION || number_at(entry, "job") != job)
            continue;
        const char *name;
        json_t *figures;
        json_object_foreach (json_object_get(entry, "nodes"), name, figures) {
            if (node != NULL && strcmp(name, node) != 0)
                continue;
            sum = sum != NULL ? sum : json_object();
            for (enum io_op op = 0; op < IO_OPS; op++) {
                add_at(sum, totals[op], number_at(figures, totals[op]));
                add_at(sum, rates[op], number_at(figures, rates[op]));
            }
        }
    }
    return sum;
}

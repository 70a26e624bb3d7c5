/* What "ringctl io tune" decides. */
#include "io/report/trials.h"

#include <stdlib.h>
#include <string.h>

#include "io/report/report.h"
#include "io/report/summary.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

#define GAIN_MIN 1.1
#define BUFFER_BYTES (16LL << 20) /* ROMIO's own */

struct suggestions {
    json_t *sets;
    size_t limit;
    const json_t *in_effect;
};

/* Takes the reference to `hints`. Those in effect already are dropped, and so are repeats. */
static void suggest(struct suggestions *list, json_t *hints)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (hints, next, key, value) {
        if (json_equal(value, json_object_get(list->in_effect, key)))
            json_object_del(hints, key);
    }
    size_t count = json_array_size(list->sets);
    if (json_object_size(hints) > 0 && count < list->limit && index_in(list->sets, hints) == count)
        json_array_append(list->sets, hints);
    json_decref(hints);
}

/* All of a file's advice together, the weightiest winning, and then each piece alone. */
static void suggest_advice(struct suggestions *list, const json_t *file)
{
    const json_t *advice = json_object_get(file, "advice");
    json_t *all = json_object();
    size_t i;
    json_t *piece;
    json_array_foreach (advice, i, piece)
        json_object_update_missing(all, json_object_get(piece, "hints"));
    suggest(list, all);
    json_array_foreach (advice, i, piece)
        suggest(list, json_copy(json_object_get(piece, "hints")));
}

/* The other ways in which ROMIO could do the reads, or writes, that took longest. */
static void suggest_alternatives(struct suggestions *list, const json_t *file)
{
    const json_t *longest = NULL;
    size_t i;
    json_t *transfers;
    json_array_foreach (json_object_get(file, "transfers"), i, transfers) {
        if (real_at(transfers, "mpi_seconds") > real_at(longest, "mpi_seconds"))
            longest = transfers;
    }
    bool reads = strcmp(text_at(longest, "op"), "read") == 0;
    const char *two_phase = reads ? "romio_cb_read" : "romio_cb_write";
    const char *sieving = reads ? "romio_ds_read" : "romio_ds_write";
    if (!json_is_true(json_object_get(longest, "collective"))) {
        suggest(list, json_pack("{s:s}", sieving, "disable"));
        suggest(list, json_pack("{s:s}", sieving, "enable"));
        suggest(list, json_pack("{s:o}", reads ? "ind_rd_buffer_size" : "ind_wr_buffer_size",
                                json_sprintf("%lld", BUFFER_BYTES)));
        return;
    }
    suggest(list, json_pack("{s:s, s:s}", two_phase, "disable", sieving, "disable"));
    suggest(list, json_pack("{s:s, s:s, s:o}", two_phase, "enable", "cb_config_list", "*:*",
                            "cb_nodes", json_sprintf("%lld", number_at(file, "ranks"))));
    if (number_at(json_object_get(file, "balance"), "calls") == 0)
        suggest(list, json_pack("{s:s}", two_phase, "enable"));
    long long buffer = strtoll(text_at(list->in_effect, "cb_buffer_size"), NULL, 10);
    long long other = buffer > 0 && buffer < BUFFER_BYTES ? BUFFER_BYTES : BUFFER_BYTES / 8;
    suggest(list, json_pack("{s:o}", "cb_buffer_size", json_sprintf("%lld", other)));
    suggest(list, json_pack("{s:s}", two_phase, "disable"));
    suggest(list, json_pack("{s:o}", "cb_buffer_size", json_sprintf("%lld", 4 * BUFFER_BYTES)));
}

json_t *trials_suggest(const json_t *report, size_t limit)
{
    const json_t *file = report_main_file(report);
    struct suggestions list = { json_array(), limit, json_object_get(file, "hints") };
    suggest_advice(&list, file);
    suggest_alternatives(&list, file);
    return list.sets;
}

/* The one that would be at `place` if they were sorted. */
static double in_order(const json_t *seconds, size_t place)
{
    double found = 0;
    size_t i, j;
    json_t *one, *other;
    json_array_foreach (seconds, i, one) {
        size_t below = 0;
        json_array_foreach (seconds, j, other)
            below += json_number_value(other) < json_number_value(one);
        if (below <= place)
            found = MAX(found, json_number_value(one));
    }
    return found;
}

double trials_median(const json_t *seconds)
{
    size_t count = json_array_size(seconds);
    return (in_order(seconds, (count - 1) / 2) + in_order(seconds, count / 2)) / 2;
}

bool trials_is_gain(const json_t *without, const json_t *with, double job_seconds)
{
    double before = trials_median(without), after = trials_median(with);
    return in_order(with, json_array_size(with) - 1) < in_order(without, 0) &&
           before >= GAIN_MIN * after && summary_matters(before - after, job_seconds);
}

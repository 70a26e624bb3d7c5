/* The report of one collective call that is imagined and not run. */
#include "io/report/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "io/model/aggregators.h"
#include "io/model/stored.h"
#include "io/model/view.h"
#include "io/report/report.h"
#include "lib/base/text.h"

static const char switches[] = " enable disable automatic ENABLE DISABLE AUTOMATIC ";
static const char booleans[] = " true false TRUE FALSE ";
static const char any_text[] = "";

/* The hints that ROMIO's generic driver takes up. */
static const struct known_hint {
    const char *key;
    const char *preset; /* NULL where it has no bearing or no value */
    const char *values; /* NULL for a number */
} known_hints[] = {
    { "cb_nodes", NULL, NULL },
    { "cb_config_list", "*:1", any_text },
    { "cb_buffer_size", "16777216", NULL },
    { "romio_cb_write", "automatic", switches },
    { "romio_cb_read", "automatic", switches },
    { "romio_cb_pfr", "disable", switches },
    { "romio_no_indep_rw", "false", booleans },
    { "striping_unit", "0", NULL },
    { "romio_min_fdomain_size", NULL, NULL },
    { "striping_factor", NULL, NULL },
    { "start_iodevice", NULL, NULL },
    { "ind_rd_buffer_size", NULL, NULL },
    { "ind_wr_buffer_size", NULL, NULL },
    { "romio_ds_read", NULL, switches },
    { "romio_ds_write", NULL, switches },
    { "romio_cb_alltoall", NULL, switches },
    { "romio_cb_ds_threshold", NULL, NULL },
    { "romio_cb_fr_alignment", NULL, NULL },
    { "romio_synchronized_flush", NULL, switches },
};

static bool is_allowed(const struct known_hint *hint, const char *value)
{
    char word[16];
    return hint->values == NULL || hint->values == any_text ||
           (strchr(value, ' ') == NULL &&
            (size_t)snprintf(word, sizeof word, " %s ", value) < sizeof word &&
            strstr(hint->values, word) != NULL);
}

/* What MPI_File_get_info would give, but for cb_nodes, which is still as it was asked for. */
static int take_up_hints(json_t *asked, json_t *hints, struct error *error)
{
    json_object_set_new(hints, "romio_filesystem_type", json_string("UFS:"));
    for (size_t i = 0; i < COUNT_OF(known_hints); i++) {
        const struct known_hint *hint = &known_hints[i];
        const char *value = io_json_hint(asked, hint->key);
        uint64_t number;
        unsigned least = strcmp(hint->key, "cb_buffer_size") == 0; /* ROMIO divides by it */
        if (value != NULL && hint->values == NULL &&
            !text_to_number(value, least, INT_MAX, &number))
            return error_set(error,
                             "ROMIO cannot use the hint %s=%s; give a whole number from %u to %d, "
                             "with no unit",
                             hint->key, value, least, INT_MAX);
        if (value == NULL || !is_allowed(hint, value))
            value = hint->preset;
        if (value != NULL)
            json_object_set_new(hints, hint->key, json_string(value));
    }
    const char *all_collective = io_json_hint(hints, "romio_no_indep_rw");
    if (all_collective != NULL && strcasecmp(all_collective, "true") == 0) {
        json_object_set_new(hints, "romio_cb_write", json_string("enable"));
        json_object_set_new(hints, "romio_cb_read", json_string("enable"));
    }
    return 0;
}

/* A view of `bytes` in every `period`, from `first` on. NULL if memory runs out. */
static struct io_view *strided_view(int64_t first, int64_t bytes, int64_t period)
{
    struct io_view *view = io_view_create();
    struct io_shape *shape = view == NULL ? NULL : io_shape_create(view, 1);
    if (shape == NULL) {
        io_view_release(view);
        return NULL;
    }
    io_shape_add_bytes(shape, 0, bytes);
    io_view_set(view, first, shape, period);
    return view;
}

/* Deal the pieces out. A rank that gets none asks for nothing, just past the end. */
static bool deal(const struct plan *plan, struct io_request *requests)
{
    int64_t total = plan->last - plan->first + 1;
    int64_t piece = MIN(plan->piece_bytes, total);
    int64_t whole = total / piece;
    int64_t period = piece * MIN(plan->ranks, whole + 1);
    for (int rank = 0; rank < plan->ranks; rank++) {
        int64_t bytes = (whole / plan->ranks + (rank < whole % plan->ranks)) * piece +
                        (rank == whole % plan->ranks ? total % piece : 0);
        struct io_view *view = bytes > 0 ? strided_view(plan->first + rank * piece, piece, period)
                                         : strided_view(plan->last, 1, 1);
        if (view == NULL)
            return false;
        requests[rank] = io_view_request(view, bytes == 0, bytes);
        io_view_release(view);
    }
    return true;
}

static bool imagine_call(const struct plan *plan, const struct io_rules *rules,
                         struct io_record *record)
{
    size_t ranks = (size_t)plan->ranks;
    struct io_request *requests = calloc(ranks, sizeof *requests);
    struct io_load *loads = calloc((size_t)rules->aggregators, sizeof *loads);
    struct io_view *all_ranks = strided_view(plan->first, 1, 1);
    bool done = requests != NULL && loads != NULL && all_ranks != NULL && deal(plan, requests);
    if (done) {
        struct io_division division = io_divide(rules, requests, ranks);
        io_view_spread(all_ranks, 0, plan->last - plan->first + 1, &division, loads);
        struct io_call call = {
            .function = plan->op == IO_WRITE ? "MPI_File_write_all" : "MPI_File_read_all",
            .op = plan->op,
            .outcome = io_decide(rules, plan->op, requests, ranks),
            .requests = requests,
            .division = &division,
            .loads = loads,
        };
        io_record_call(record, &call);
    }
    io_view_release(all_ranks);
    free(loads);
    free(requests);
    return done;
}

/* The file's record as JSON, or NULL. `chosen` has room for every rank. */
static json_t *imagine_file(const struct plan *plan, json_t *hints, int *chosen,
                            struct error *error)
{
    struct io_rules rules = io_rules_from_hints(io_json_hint, hints);
    const char *list = io_json_hint(hints, "cb_config_list");
    int limit = rules.aggregators > 0 ? rules.aggregators : plan->ranks;
    int count =
        list == NULL ? -1 : io_aggregators_choose(list, plan->hosts, plan->ranks, limit, chosen);
    if (count == 0)
        error_set(error,
                  "cb_config_list=%s picks no rank, so MPI_File_open would fail; use \"*:N\", or "
                  "name a host such as \"%s:1\"",
                  list, plan->hosts[0]);
    if (count <= 0)
        return NULL;
    json_object_set_new(hints, "cb_nodes", json_sprintf("%d", count));
    rules = io_rules_from_hints(io_json_hint, hints);

    struct io_record *record = io_record_create(&(struct io_opening){
        .path = "(planned file)",
        .ranks = plan->ranks,
        .nodes = plan->nodes,
        .hosts = plan->hosts,
        .aggregator_count = count,
        .aggregators = chosen,
        .source = IO_SOURCE_PLAN,
        .block_bytes = plan->stripe_bytes,
    });
    json_t *file = NULL;
    if (record != NULL && rules.aggregators == count && imagine_call(plan, &rules, record)) {
        io_record_hints(record, hints, plan->hints, "open");
        io_record_close(record);
        file = io_record_json(record);
    }
    io_record_destroy(record);
    return file;
}

json_t *plan_report(const struct plan *plan, struct error *error)
{
    json_t *hints = json_object();
    int *chosen = calloc((size_t)plan->ranks, sizeof *chosen);
    json_t *file = NULL;
    error_set(error, "out of memory for the plan");
    if (chosen != NULL && take_up_hints(plan->hints, hints, error) == 0)
        file = imagine_file(plan, hints, chosen, error);
    free(chosen);
    json_decref(hints);
    if (file == NULL)
        return NULL;
    io_stored_expand(file);
    json_object_set_new(file, "summary", json_null());
    json_object_set_new(file, "advice", report_advise(file));
    return json_pack("{s:n, s:n, s:b, s:{}, s:[o]}", "job", "summary", "crowded_out", false,
                     "untraced", "files", file);
}

/* Assembling a job's records into a report, and looking a byte up in it. */
#include "io/report/report.h"

#include <stdlib.h>
#include <string.h>

#include "io/model/record.h"
#include "io/model/stored.h"
#include "io/report/summary.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

static int compare_opening_times(const void *left, const void *right)
{
    long long a = number_at(*(json_t *const *)left, "opened_us");
    long long b = number_at(*(json_t *const *)right, "opened_us");
    return (a > b) - (a < b);
}

static void complete_file(json_t *file)
{
    io_stored_expand(file);
    json_object_del(file, "ran_us");
    json_t *alone = json_pack("[O]", file);
    json_t *summary = summary_of(alone);
    json_decref(alone);
    json_object_set_new(file, "summary", summary != NULL ? summary : json_null());
    json_object_set_new(file, "advice", report_advise(file));
}

/* A kind of advice stays if it matters over all files, as a program may write one at each step. */
static void drop_small_advice(json_t *files, double job_seconds)
{
    json_t *stakes = json_object();
    size_t i, j;
    json_t *file, *piece;
    json_array_foreach (files, i, file) {
        json_array_foreach (json_object_get(file, "advice"), j, piece) {
            const char *kind = text_at(piece, "kind");
            json_object_set_new(stakes, kind,
                                json_real(real_at(stakes, kind) + real_at(piece, "seconds")));
        }
    }
    json_array_foreach (files, i, file) {
        json_t *advice = json_object_get(file, "advice");
        for (j = json_array_size(advice); j-- > 0;) {
            piece = json_array_get(advice, j);
            const json_t *own = json_object_get(piece, "seconds");
            double all = real_at(stakes, text_at(piece, "kind"));
            bool is_minor = json_real_value(own) * 10 * (double)json_array_size(files) < all;
            if (own != NULL && (is_minor || !summary_matters(all, job_seconds)))
                json_array_remove(advice, j);
        }
    }
    json_decref(stakes);
}

static json_t *summarise_job(json_t *files, double job_seconds)
{
    json_t *summary = summary_of(files);
    double io_seconds = real_at(summary, "io_seconds");
    job_seconds = MAX(job_seconds, io_seconds);
    json_object_set_new(summary, "job_seconds", json_real(job_seconds));
    json_object_set_new(summary, "share",
                        json_real(job_seconds > 0 ? io_seconds / job_seconds : 0));
    drop_small_advice(files, job_seconds);
    return summary;
}

json_t *report_assemble(json_int_t job, json_t *marker, json_t *records, double least_seconds)
{
    json_t **sorted = calloc(json_object_size(records) + 1, sizeof(json_t *));
    if (sorted == NULL)
        return NULL;
    json_t *untraced = json_object();
    size_t count = 0;
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record) {
        const char *reason;
        json_t *number;
        least_seconds = MAX(least_seconds, real_at(record, "ran_us") / 1e6);
        long long version = number_at(record, "version");
        if (version < 1 || version > IO_RECORD_VERSION)
            add_at(untraced, "newer_format", 1);
        else if (json_object_get(record, "path") != NULL)
            sorted[count++] = record;
        json_object_foreach (json_object_get(record, "untraced"), reason, number)
            add_at(untraced, reason, json_integer_value(number));
    }
    qsort(sorted, count, sizeof(json_t *), compare_opening_times);

    json_t *files = json_array();
    for (size_t i = 0; i < count; i++) {
        complete_file(sorted[i]);
        json_array_append(files, sorted[i]);
    }
    free(sorted);
    /* The marker is the oldest of a job's entries, and so the first to be crowded out. */
    return json_pack("{s:I, s:O*, s:o?, s:b, s:o, s:o}", "job", job, "program",
                     json_object_get(marker, "program"), "summary",
                     summarise_job(files, least_seconds), "crowded_out", marker == NULL, "untraced",
                     untraced, "files", files);
}

const json_t *report_main_file(const json_t *report)
{
    const json_t *longest = NULL;
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(report, "files"), i, file) {
        if (longest == NULL || real_at(json_object_get(file, "summary"), "io_seconds") >
                                   real_at(json_object_get(longest, "summary"), "io_seconds"))
            longest = file;
    }
    return longest;
}

bool report_takes_hints(const json_t *file)
{
    return strcmp(text_at(file, "library"), IO_LIBRARY_OMPIO) != 0;
}

static void find_in_call(json_t *answers, const json_t *file, const json_t *nodes,
                         const json_t *call, int64_t offset)
{
    bool two_phase = json_is_true(json_object_get(call, "two_phase"));
    size_t i;
    json_t *row;
    json_array_foreach (rows_of_call(call), i, row) {
        long long first = number_at(row, "first");
        long long last = number_at(row, "last");
        long long rank = number_at(row, "rank");
        if (offset < first || offset > last)
            continue;
        json_array_append_new(
            answers, json_pack("{s:s, s:I, s:s, s:b, s:I, s:s, s:I, s:I, s:b}", "path",
                               text_at(file, "path"), "call", number_at(call, "number"), "op",
                               text_at(call, "op"), "two_phase", two_phase, "rank", rank, "node",
                               node_of(nodes, rank), "first", first, "last", last, "has_holes",
                               number_at(row, "bytes") <= last - first));
    }
}

json_t *report_find_offset(const json_t *report, int64_t offset)
{
    json_t *answers = json_array();
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(report, "files"), i, file) {
        json_t *nodes = io_nodes_by_rank(file);
        size_t j;
        json_t *call;
        json_array_foreach (json_object_get(file, "calls"), j, call)
            find_in_call(answers, file, nodes, call, offset);
        json_decref(nodes);
    }
    return answers;
}

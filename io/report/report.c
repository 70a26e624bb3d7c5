/* Assembling a job's records into a report, and looking a byte up in it. */
#include "io/report/report.h"

#include <stdlib.h>

#include "io/model/record.h"
#include "io/report/words.h"
#include "lib/base/object.h"

static void add_count(json_t *counts, const char *key, json_int_t more)
{
    json_object_set_new(counts, key, json_integer(number_at(counts, key) + more));
}

static int compare_opening_times(const void *left, const void *right)
{
    long long a = number_at(*(json_t *const *)left, "opened_us");
    long long b = number_at(*(json_t *const *)right, "opened_us");
    return (a > b) - (a < b);
}

json_t *report_assemble(json_int_t job, json_t *marker, json_t *records)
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
        if (number_at(record, "version") != IO_RECORD_VERSION)
            add_count(untraced, "newer_format", 1);
        else if (json_object_get(record, "path") != NULL)
            sorted[count++] = record;
        json_object_foreach (json_object_get(record, "untraced"), reason, number)
            add_count(untraced, reason, json_integer_value(number));
    }
    qsort(sorted, count, sizeof(json_t *), compare_opening_times);

    json_t *files = json_array();
    for (size_t i = 0; i < count; i++) {
        json_object_set_new(sorted[i], "advice", report_advise(sorted[i]));
        json_array_append(files, sorted[i]);
    }
    free(sorted);
    /* The marker is the oldest of a job's entries, and so the first to be crowded out. */
    return json_pack("{s:I, s:O*, s:b, s:o, s:o}", "job", job, "program",
                     json_object_get(marker, "program"), "crowded_out", marker == NULL, "untraced",
                     untraced, "files", files);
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
        json_t *nodes = nodes_by_rank(file);
        size_t j;
        json_t *call;
        json_array_foreach (json_object_get(file, "calls"), j, call)
            find_in_call(answers, file, nodes, call, offset);
        json_decref(nodes);
    }
    return answers;
}

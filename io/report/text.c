/* A report as tables and maps for a terminal. */
#include <stdlib.h>
#include <string.h>

#include "io/report/report.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    MAP_CELLS = 48,
    LINE_COLUMNS = 100,
    LABEL_COLUMNS = 12,
    CALLS_SHOWN = 8, /* unless all are asked for */
    ROWS_SHOWN = 32,
};

struct page {
    FILE *out;
    bool all;
    json_t *nodes; /* of the file at hand, by rank */
    int node_columns;
};

/* Text beside a label, broken between words. */
static void paragraph(FILE *out, const char *label, const char *text)
{
    while (text != NULL && *text != '\0') {
        size_t length = strcspn(text, " ");
        while (text[length] == ' ') {
            size_t longer = length + 1 + strcspn(text + length + 1, " ");
            if (longer > LINE_COLUMNS - LABEL_COLUMNS)
                break;
            length = longer;
        }
        words_print(out, "  %-*s%.*s", LABEL_COLUMNS - 2, label, (int)length, text);
        text += length + (text[length] == ' ');
        label = "";
    }
}

struct map {
    char cells[MAP_CELLS + 1];
};

static struct map blank_map(void)
{
    struct map map = { "" };
    memset(map.cells, '.', MAP_CELLS);
    return map;
}

/* Mark the cells whose middle lies in a row's bytes, and at least one. */
static void mark(struct map *map, struct span whole, const json_t *row, long long bytes)
{
    long long first = number_at(row, "first");
    long long last = number_at(row, "last");
    double scale = MAP_CELLS / ((double)whole.last - (double)whole.first + 1);
    if (first < whole.first || last > whole.last || first > last)
        return;
    int from = MIN((int)(((double)first - (double)whole.first) * scale + 0.5), MAP_CELLS - 1);
    int to = MIN((int)(((double)last - (double)whole.first + 1) * scale + 0.5), MAP_CELLS);
    memset(map->cells + from, bytes > last - first ? '#' : '=', (size_t)MAX(to - from, 1));
}

static int digits(long long number)
{
    return snprintf(NULL, 0, "%lld", number);
}

/* The heading of a column of maps: the offsets at its two ends. */
static struct words ruler(struct span span)
{
    struct words words = { "" };
    if (span.last >= span.first)
        snprintf(words.text, sizeof words.text, "%lld%*lld", span.first,
                 MAP_CELLS - digits(span.first), span.last);
    return words;
}

/* Whether a list of `count` is cut short at this item; says so if it is. */
static bool is_cut(const struct page *page, size_t index, size_t limit, size_t count,
                   const char *what)
{
    if (page->all || index < limit)
        return false;
    words_print(page->out, "  ... and %zu more %s; --all shows them", count - index, what);
    return true;
}

static struct map map_of_aggregator(const json_t *calls, struct span whole, long long rank)
{
    struct map map = blank_map();
    size_t i;
    json_t *call;
    json_array_foreach (calls, i, call) {
        size_t j;
        json_t *domain;
        bool alone = json_is_false(json_object_get(call, "two_phase"));
        json_array_foreach (alone ? NULL : rows_of_call(call), j, domain) {
            if (number_at(domain, "rank") == rank)
                mark(&map, whole, domain, number_at(domain, "bytes"));
        }
    }
    return map;
}

/* Each aggregator's totals, and where in the file the listed calls took it. */
static void write_aggregators(const struct page *page, const json_t *file)
{
    const json_t *calls = json_object_get(file, "calls");
    const json_t *aggregators = json_object_get(file, "aggregators");
    struct span whole = { 0, -1 };
    size_t i;
    json_t *item;
    json_array_foreach (calls, i, item)
        whole.last = MAX(whole.last, span_of_call(item).last);

    fputc('\n', page->out);
    words_print(page->out, "  AGGREGATOR  %-*s  %7s  %10s  %s", page->node_columns, "NODE", "CALLS",
                "DATA", ruler(whole).text);
    json_array_foreach (aggregators, i, item) {
        if (is_cut(page, i, ROWS_SHOWN, json_array_size(aggregators), "aggregators"))
            break;
        long long rank = number_at(item, "rank");
        words_print(page->out, "  rank %-5lld  %-*s  %7lld  %10s  %s", rank, page->node_columns,
                    text_at(item, "node"), number_at(item, "calls"),
                    words_for_bytes(number_at(item, "bytes")).text,
                    whole.last < 0 ? "" : map_of_aggregator(calls, whole, rank).cells);
    }
}

/* What each rank was seen to do, in all calls. */
static void write_observed(const struct page *page, const json_t *rows)
{
    struct span whole = { 0, -1 };
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row)
        whole.last = MAX(whole.last, number_at(row, "last"));
    if (whole.last < 0)
        return;
    fputc('\n', page->out);
    words_print(page->out, "  SEEN        %-*s  %10s  %10s  %8s  %s", page->node_columns, "NODE",
                "WRITTEN", "READ", "DISK", ruler(whole).text);
    json_array_foreach (rows, i, row) {
        if (is_cut(page, i, ROWS_SHOWN, json_array_size(rows), "ranks"))
            break;
        struct map map = blank_map();
        mark(&map, whole, row, MAX(number_at(row, "bytes_written"), number_at(row, "bytes_read")));
        words_print(page->out, "  rank %-5lld  %-*s  %10s  %10s  %8s  %s", number_at(row, "rank"),
                    page->node_columns, text_at(row, "node"),
                    words_for_bytes(number_at(row, "bytes_written")).text,
                    words_for_bytes(number_at(row, "bytes_read")).text,
                    words_for_seconds(real_at(row, "disk_seconds")).text, map.cells);
    }
}

static void write_call(const struct page *page, const json_t *call)
{
    const json_t *rows = rows_of_call(call);
    struct span span = span_of_call(call);
    int width = MAX(digits(MAX(span.last, number_at(call, "bytes"))), 5);
    fputc('\n', page->out);
    words_print(page->out, "  call %lld, %s, %s: %s", number_at(call, "number"),
                text_at(call, "function"), words_for_size(call).text, words_for_outcome(call).text);
    if (words_for_split(call).text[0] != '\0')
        words_print(page->out, "  %s", words_for_split(call).text);
    if (json_array_size(rows) > 0)
        words_print(page->out, "  %5s  %-*s  %*s  %*s  %*s  %s", "RANK", page->node_columns, "NODE",
                    width, "FIRST", width, "LAST", width, "BYTES", ruler(span).text);
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        if (is_cut(page, i, ROWS_SHOWN, json_array_size(rows), "ranks"))
            break;
        struct map map = blank_map();
        mark(&map, span, row, number_at(row, "bytes"));
        long long rank = number_at(row, "rank");
        words_print(page->out, "  %5lld  %-*s  %*lld  %*lld  %*lld  %s", rank, page->node_columns,
                    node_of(page->nodes, rank), width, number_at(row, "first"), width,
                    number_at(row, "last"), width, number_at(row, "bytes"), map.cells);
    }
}

static void write_advice(FILE *out, const json_t *advice)
{
    fputc('\n', out);
    json_t *text = json_sprintf("%s%s", words_for_stake(advice).text, text_at(advice, "text"));
    paragraph(out, "advice", json_string_value(text));
    json_decref(text);
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(advice, "hints"), key, value)
        words_print(out, "%*sset %s=%s", LABEL_COLUMNS, "", key, json_string_value(value));
}

static void write_file(FILE *out, const json_t *file, bool all)
{
    struct page page = { out, all, io_nodes_by_rank(file), (int)strlen("NODE") };
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(file, "nodes"), i, item)
        page.node_columns = MAX(page.node_columns, (int)strlen(text_at(item, "name")));

    fputc('\n', out);
    words_print(out, "%s", text_at(file, "path"));
    json_t *facts = words_about_file(file);
    json_array_foreach (facts, i, item)
        paragraph(out, json_string_value(json_array_get(item, 0)),
                  json_string_value(json_array_get(item, 1)));
    json_decref(facts);

    json_array_foreach (json_object_get(file, "advice"), i, item)
        write_advice(out, item);
    write_observed(&page, json_object_get(file, "observed"));
    if (has_aggregated(file))
        write_aggregators(&page, file);
    const json_t *calls = json_object_get(file, "calls");
    json_array_foreach (calls, i, item) {
        if (is_cut(&page, i, CALLS_SHOWN, json_array_size(calls), "listed calls"))
            break;
        write_call(&page, item);
    }
    json_decref(page.nodes);
}

/* Takes the reference to `notes`. */
static void write_notes(FILE *out, json_t *notes)
{
    size_t i;
    json_t *note;
    json_array_foreach (notes, i, note)
        words_print(out, "%s", json_string_value(note));
    json_decref(notes);
}

void report_write_text(FILE *out, const json_t *report, bool all)
{
    const char *program = text_at(report, "program");
    words_print(out, "%s%s%s", words_for_title(report).text, *program ? ": " : "", program);
    write_notes(out, words_of_answer(report));
    write_notes(out, words_about_report(report));
    const json_t *files = json_object_get(report, "files");
    size_t i;
    json_t *file;
    json_array_foreach (files, i, file)
        write_file(out, file, all);
    if (json_array_size(files) > 0)
        fputs("\nIn the maps, # is solid data and = is data with holes.\n", out);
}

/* Calls of which it cannot be said which bytes they touched. */
static long long count_unsearched(const json_t *file)
{
    long long count = number_at(file, "folded_calls") + number_at(file, "lost_calls");
    size_t i;
    json_t *call;
    json_array_foreach (json_object_get(file, "calls"), i, call)
        count += rows_of_call(call) == NULL;
    return count;
}

void report_write_offset(FILE *out, const json_t *report, int64_t offset)
{
    json_t *answers = report_find_offset(report, offset);
    size_t i;
    json_t *item;
    json_array_foreach (answers, i, item) {
        bool two_phase = json_is_true(json_object_get(item, "two_phase"));
        bool holes = json_is_true(json_object_get(item, "has_holes"));
        words_print(out, "%s: call %lld, %s: rank %lld on %s, %s bytes %lld-%lld%s",
                    text_at(item, "path"), number_at(item, "call"), text_at(item, "op"),
                    number_at(item, "rank"), text_at(item, "node"),
                    two_phase ? "the aggregator of" : "which touched", number_at(item, "first"),
                    number_at(item, "last"), holes ? ", unless the byte is in a hole" : "");
    }
    if (json_array_size(answers) == 0)
        words_print(out, "No listed call touched byte %lld.", (long long)offset);
    json_decref(answers);
    json_array_foreach (json_object_get(report, "files"), i, item) {
        long long count = count_unsearched(item);
        if (count > 0)
            words_print(out, "%s: %lld call%s not searched, being folded, lost or not modelled",
                        text_at(item, "path"), count, plural(count));
    }
    write_notes(out, words_about_report(report));
}

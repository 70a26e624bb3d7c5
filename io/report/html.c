/* A report as one page that needs no other file and runs no script. */
#include "io/report/picture.h"
#include "io/report/report.h"
#include "io/report/summary.h"
#include "io/report/timeline.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    CALLS_OPEN = 2, /* of each file; the reader unfolds the others */
    ROWS_OPEN = 16, /* a longer table starts folded */
};

static const char head[] =
    "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; --ink: #1c2430; --dim: #5b6675; --rule: #d5dae1 }\n"
    "@media (prefers-color-scheme: dark) {\n"
    "  :root { --ink: #e4e8ee; --dim: #a0aab8; --rule: #3b4350 } }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); max-width: 1040px;\n"
    "  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.5em } h3 { font-size: 1em; margin: 1.4em 0 .4em }\n"
    "h2 { font: 600 1.15em monospace; border-top: 1px solid var(--rule); padding-top: 1em }\n"
    "dl { display: grid; grid-template-columns: 6em 1fr; gap: .15em 1em } dd { margin: 0 }\n"
    "dt, th, .dim { color: var(--dim); fill: var(--dim); font-weight: 400 }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .4em 0 }\n"
    "td, th { padding: .15em .8em; text-align: right; border-bottom: 1px solid var(--rule) }\n"
    "summary { cursor: pointer; padding: .25em 0 } details details { margin: 0 0 .8em 1em }\n"
    ".advice { border-left: 4px solid #e69f00; background: #e69f001c; padding: .5em .8em }\n"
    "code { background: #8882; padding: .1em .35em; border-radius: 3px }\n"
    "meter { width: 12em } svg { width: 100%; font-size: 12px; fill: var(--ink) }\n"
    ".mid { text-anchor: middle } .end { text-anchor: end } .file { fill: var(--rule) }\n"
    ".solid, .holes, .tint, .box { fill: var(--c) } .holes { opacity: .55 }\n"
    ".tint { opacity: .16 } g:hover .tint { opacity: .35 }\n"
    ".box { fill-opacity: .16; stroke: var(--c) }\n"
    ".idle { fill: transparent; stroke: var(--dim); stroke-dasharray: 4 3 }\n"
    ".c-1 { --c: var(--dim) } .c0 { --c: #0072b2 } .c1 { --c: #e69f00 } .c2 { --c: #009e73 }\n"
    ".c3 { --c: #cc79a7 } .c4 { --c: #56b4e9 } .c5 { --c: #d55e00 } .c6 { --c: #7b61c4 }\n"
    ".c7 { --c: #a3a317 }\n"
    ".answer { font-size: 1.15em; margin: .3em 0 }\n"
    ".parts { display: flex; height: 1.4em; margin: .8em 0 .3em } .parts b { background: var(--c) "
    "}\n"
    "i { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 .6em;\n"
    "  background: var(--c) } i.file { background: var(--rule) }\n"
    ".wait { --c: #e69f00 } .exchange { --c: #8fcbee } .disk { --c: #0b5394 } .open { --c: #009e73 "
    "}\n"
    ".sync { --c: #7b61c4 } .close { --c: #cc79a7 } .other { --c: #8b95a3 } .mark { --c: #d62728 "
    "}\n"
    "path.wait, path.exchange, path.disk, .mark { fill: var(--c) } .tick { stroke: var(--rule) }\n"
    "</style>\n";

static void element(FILE *out, const char *tag, const char *text)
{
    fprintf(out, "<%s>", tag);
    html_text(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void write_advice(FILE *out, const json_t *advice)
{
    fputs("<p class='advice'>", out);
    element(out, "b", words_for_stake(advice).text);
    html_text(out, text_at(advice, "text"));
    json_t *hints = json_object_get(advice, "hints");
    if (json_object_size(hints) > 0)
        fputs("<br>Set", out);
    const char *key;
    json_t *value;
    json_object_foreach (hints, key, value) {
        fputs(" <code>", out);
        html_text(out, key);
        fputc('=', out);
        html_text(out, json_string_value(value));
        fputs("</code>", out);
    }
    fputs("</p>\n", out);
}

static void write_aggregators(FILE *out, const json_t *aggregators)
{
    long long most = 1;
    size_t i;
    json_t *item;
    json_array_foreach (aggregators, i, item)
        most = MAX(most, number_at(item, "bytes"));
    fprintf(out,
            "<h3>Aggregators</h3>\n<details%s><summary>%zu, over all calls</summary>\n"
            "<table><tr><th>rank<th>node<th>calls with data<th>data<th>load\n",
            i <= ROWS_OPEN ? " open" : "", i);
    json_array_foreach (aggregators, i, item) {
        fprintf(out, "<tr><td>%lld", number_at(item, "rank"));
        element(out, "td", text_at(item, "node"));
        fprintf(out, "<td>%lld<td>%s<td><meter max='%lld' value='%lld'></meter>\n",
                number_at(item, "calls"), words_for_bytes(number_at(item, "bytes")).text, most,
                number_at(item, "bytes"));
    }
    fputs("</table></details>\n", out);
}

static void write_observed(FILE *out, const json_t *rows)
{
    size_t count = json_array_size(rows);
    if (count == 0)
        return;
    fprintf(
        out,
        "<h3>Seen</h3>\n<details%s><summary>%zu rank%s read or wrote</summary>\n<table><tr><th>rank"
        "<th>node<th>first<th>last<th>written<th>read<th>read back<th>system calls<th>disk<th>in "
        "MPI-IO\n",
        count <= ROWS_OPEN ? " open" : "", count, plural((long long)count));
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        fprintf(out, "<tr><td>%lld", number_at(row, "rank"));
        element(out, "td", text_at(row, "node"));
        fprintf(out, "<td>%lld<td>%lld<td>%s<td>%s<td>%s<td>%lld<td>%s<td>%s\n",
                number_at(row, "first"), number_at(row, "last"),
                words_for_bytes(number_at(row, "bytes_written")).text,
                words_for_bytes(number_at(row, "bytes_read")).text,
                words_for_bytes(number_at(row, "bytes_read_back")).text,
                number_at(row, "system_calls"),
                words_for_seconds(real_at(row, "disk_seconds")).text,
                words_for_seconds(real_at(row, "mpi_seconds")).text);
    }
    fputs("</table></details>\n", out);
}

static void write_rows(FILE *out, const json_t *nodes, const json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    fputs("<details><summary>Byte ranges</summary>\n"
          "<table><tr><th>rank<th>node<th>first<th>last<th>bytes\n",
          out);
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        fprintf(out, "<tr><td>%lld", number_at(row, "rank"));
        element(out, "td", node_of(nodes, number_at(row, "rank")));
        fprintf(out, "<td>%lld<td>%lld<td>%lld\n", number_at(row, "first"), number_at(row, "last"),
                number_at(row, "bytes"));
    }
    fputs("</table></details>\n", out);
}

static void write_calls(FILE *out, const json_t *file)
{
    const json_t *calls = json_object_get(file, "calls");
    if (json_array_size(calls) > 0)
        fputs("<h3>Calls</h3>\n<p class='dim'>A bar runs from the first byte to the last, and is "
              "pale if it has holes. Each tinted band is an aggregator's domain.</p>\n",
              out);
    json_t *nodes = io_nodes_by_rank(file);
    size_t i;
    json_t *call;
    json_array_foreach (calls, i, call) {
        fprintf(out, "<details%s><summary>%lld. ", i < CALLS_OPEN ? " open" : "",
                number_at(call, "number"));
        element(out, "code", text_at(call, "function"));
        fprintf(out, "%s: ", words_for_size(call).text);
        html_text(out, words_for_outcome(call).text);
        fputs("</summary>\n", out);
        element(out, "p", words_for_split(call).text);
        picture_write(out, file, nodes, call);
        write_rows(out, nodes, rows_of_call(call));
        fputs("</details>\n", out);
    }
    json_decref(nodes);
}

static void write_file(FILE *out, const json_t *file)
{
    element(out, "h2", text_at(file, "path"));
    json_t *facts = words_about_file(file);
    size_t i;
    json_t *item;
    fputs("<dl>\n", out);
    json_array_foreach (facts, i, item) {
        element(out, "dt", json_string_value(json_array_get(item, 0)));
        element(out, "dd", json_string_value(json_array_get(item, 1)));
    }
    fputs("</dl>\n", out);
    json_decref(facts);
    json_array_foreach (json_object_get(file, "advice"), i, item)
        write_advice(out, item);
    timeline_write(out, file);
    write_observed(out, json_object_get(file, "observed"));
    write_calls(out, file);
    if (has_aggregated(file))
        write_aggregators(out, json_object_get(file, "aggregators"));
}

static void write_answer(FILE *out, const json_t *report)
{
    const json_t *summary = json_object_get(report, "summary");
    if (real_at(summary, "io_seconds") <= 0)
        return;
    json_t *sentences = words_of_answer(report);
    size_t i;
    json_t *sentence;
    json_array_foreach (sentences, i, sentence) {
        fputs("<p class='answer'>", out);
        html_text(out, json_string_value(sentence));
        fputs("</p>\n", out);
    }
    json_decref(sentences);
    fputs("<div class='parts'>", out);
    for (i = 0; i < SUMMARY_PARTS; i++)
        fprintf(out, "<b class='%s' style='width: %.2f%%'></b>", summary_parts[i].name,
                100 * real_at(summary, summary_parts[i].field) / real_at(summary, "io_seconds"));
    fputs("</div>\n<p class='dim'>", out);
    for (i = 0; i < SUMMARY_PARTS; i++)
        fprintf(out, "<i class='%s'></i>%s %s ", summary_parts[i].name, summary_parts[i].name,
                words_for_seconds(real_at(summary, summary_parts[i].field)).text);
    fputs("</p>\n", out);
}

void report_write_html(FILE *out, const json_t *report)
{
    struct words title = words_for_title(report);
    fputs(head, out);
    fprintf(out, "<title>Collective I/O: %s</title>\n<h1>Collective I/O: %s</h1>\n", title.text,
            title.text);
    if (*text_at(report, "program") != '\0')
        element(out, "code", text_at(report, "program"));
    write_answer(out, report);
    json_t *notes = words_about_report(report);
    size_t i;
    json_t *item;
    json_array_foreach (notes, i, item)
        element(out, "p", json_string_value(item));
    json_decref(notes);
    json_array_foreach (json_object_get(report, "files"), i, item)
        write_file(out, item);
    fputs("</html>\n", out);
}

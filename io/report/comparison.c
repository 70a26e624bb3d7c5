/* Two jobs' reports side by side. */
#include "io/report/comparison.h"

#include <string.h>

#include "io/report/report.h"
#include "io/report/summary.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static json_t *side_of(const json_t *report)
{
    const json_t *file = report_main_file(report);
    return json_pack("{s:O?, s:O?, s:O?, s:O?, s:I, s:I, s:O?}", "job",
                     json_object_get(report, "job"), "program", json_object_get(report, "program"),
                     "summary", json_object_get(report, "summary"), "path",
                     json_object_get(file, "path"), "ranks", number_at(file, "ranks"),
                     "ranks_with_io",
                     (json_int_t)json_array_size(json_object_get(file, "observed")), "hints",
                     json_object_get(file, "hints"));
}

static void add_different(json_t *keys, json_t *hints, const json_t *others)
{
    const char *key;
    json_t *value;
    json_object_foreach (hints, key, value) {
        json_t *name = json_string(key);
        if (!json_equal(value, json_object_get(others, key)) &&
            index_in(keys, name) == json_array_size(keys))
            json_array_append(keys, name);
        json_decref(name);
    }
}

json_t *comparison_of(const json_t *first, const json_t *second)
{
    json_t *a = side_of(first), *b = side_of(second);
    json_t *different = json_array();
    add_different(different, json_object_get(a, "hints"), json_object_get(b, "hints"));
    add_different(different, json_object_get(b, "hints"), json_object_get(a, "hints"));
    double before = real_at(json_object_get(a, "summary"), "io_seconds");
    double after = real_at(json_object_get(b, "summary"), "io_seconds");
    return json_pack("{s:[o, o], s:o, s:o}", "runs", a, b, "different_hints", different, "speedup",
                     before > 0 && after > 0 ? json_real(before / after) : json_null());
}

static void write_row(FILE *out, bool marked, const char *label, const char *a, const char *b)
{
    words_print(out, "%c %-24s %16s %16s", marked ? '*' : ' ', label, a, b);
}

static struct words words_for_size_of(double bytes)
{
    return words_for_bytes((long long)MIN(bytes, 1e18));
}

static void write_figure(FILE *out, const json_t *a, const json_t *b, const char *label,
                         const char *field, struct words (*words_for)(double))
{
    write_row(out, false, label, json_is_object(a) ? words_for(real_at(a, field)).text : "-",
              json_is_object(b) ? words_for(real_at(b, field)).text : "-");
}

static struct words words_for_count(double count)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%.0f", count);
    return words;
}

static void write_hints(FILE *out, const json_t *comparison, const json_t *a, const json_t *b)
{
    const json_t *different = json_object_get(comparison, "different_hints");
    size_t i;
    json_t *name;
    fputc('\n', out);
    json_array_foreach (different, i, name) {
        const char *key = json_string_value(name);
        write_row(out, true, key, json_object_get(a, key) ? text_at(a, key) : "-",
                  json_object_get(b, key) ? text_at(b, key) : "-");
    }
    for (const char *const *key = words_main_hints; *key != NULL; key++) {
        if (json_equal(json_object_get(a, *key), json_object_get(b, *key)))
            write_row(out, false, *key, text_at(a, *key), text_at(b, *key));
    }
    words_print(out, "%s",
                json_array_size(different) > 0 ? "* marks the hints that differ."
                                               : "No hint differs.");
}

void comparison_write(FILE *out, const json_t *comparison)
{
    const json_t *first = json_array_get(json_object_get(comparison, "runs"), 0);
    const json_t *second = json_array_get(json_object_get(comparison, "runs"), 1);
    const json_t *a = json_object_get(first, "summary"), *b = json_object_get(second, "summary");
    double speedup = real_at(comparison, "speedup");
    if (speedup > 0)
        words_print(out, "The I/O of job %lld took %.2f times as long as that of job %lld.",
                    number_at(speedup >= 1 ? first : second, "job"),
                    speedup >= 1 ? speedup : 1 / speedup,
                    number_at(speedup >= 1 ? second : first, "job"));
    else
        words_print(out, "One of the jobs has no times: it opened no file, or an earlier release "
                         "traced it.");
    if (speedup > 0 && number_at(a, "bytes") != number_at(b, "bytes"))
        words_print(out, "They asked for different amounts of data.");
    fputc('\n', out);
    write_row(out, false, "", words_for_title(first).text, words_for_title(second).text);
    write_figure(out, a, b, "whole job", "job_seconds", words_for_seconds);
    write_figure(out, a, b, "I/O", "io_seconds", words_for_seconds);
    for (const struct summary_part *part = summary_parts; part < summary_parts + SUMMARY_PARTS;
         part++) {
        char label[16] = "  ";
        text_append(label, sizeof label, "%s", part->name);
        write_figure(out, a, b, label, part->field, words_for_seconds);
    }
    write_figure(out, a, b, "data", "bytes", words_for_size_of);
    write_figure(out, a, b, "rate", "bytes_per_second", words_for_rate);
    write_figure(out, a, b, "read back", "bytes_read_back", words_for_size_of);
    write_figure(out, first, second, "ranks", "ranks", words_for_count);
    write_figure(out, first, second, "ranks that did I/O", "ranks_with_io", words_for_count);
    write_hints(out, comparison, json_object_get(first, "hints"), json_object_get(second, "hints"));
}

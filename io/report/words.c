/* The words in which the text and the page both put a report's fields. */
#include "io/report/words.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "io/model/record.h"
#include "io/report/summary.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

const char *const words_main_hints[] = {
    "cb_nodes",       "cb_config_list",         "cb_buffer_size",
    "romio_cb_write", "romio_cb_read",          "romio_ds_write",
    "striping_unit",  "romio_min_fdomain_size", NULL,
};

void words_print(FILE *out, const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    text_print_safe(out, text, (size_t)length);
    fputc('\n', out);
    free(text);
}

__attribute__((format(printf, 1, 2))) static struct words words_of(const char *format, ...)
{
    struct words words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

struct words words_for_seconds(double seconds)
{
    double amount = seconds >= 1 ? seconds : seconds * 1000;
    return words_of("%.*f %s",
                    amount >= 100 || amount == 0 ? 0
                    : amount >= 10               ? 1
                                                 : 2,
                    amount, seconds >= 1 || seconds == 0 ? "s" : "ms");
}

struct words words_for_rate(double bytes_per_second)
{
    return words_of("%s/s", words_for_bytes((long long)MIN(MAX(bytes_per_second, 0), 1e18)).text);
}

struct words words_for_culprit(const json_t *culprit)
{
    if (!json_is_integer(json_object_get(culprit, "rank")))
        return words_of("node %s", text_at(culprit, "node"));
    return words_of("rank %lld on %s", number_at(culprit, "rank"), text_at(culprit, "node"));
}

struct words words_for_pieces(const json_t *transfers)
{
    long long calls = number_at(transfers, "system_calls");
    return words_of("%lld system call%s of %s", calls, plural(calls),
                    words_for_bytes(number_at(transfers, "bytes_moved") / MAX(calls, 1)).text);
}

struct words words_for_split(const json_t *call)
{
    if (json_object_get(call, "wait_seconds") == NULL)
        return (struct words){ "" };
    return words_of(
        "wait %s (rank %lld came last), exchange %s, disk %s%s",
        words_for_seconds(real_at(call, "wait_seconds")).text, number_at(call, "last_rank"),
        words_for_seconds(real_at(call, "exchange_seconds")).text,
        words_for_seconds(real_at(call, "disk_seconds")).text,
        json_is_true(json_object_get(call, "disagrees")) ? "; other bytes were seen than these"
                                                         : "");
}

struct words words_for_stake(const json_t *advice)
{
    if (json_object_get(advice, "seconds") == NULL)
        return (struct words){ "" };
    return words_of("Up to %s at stake. ", words_for_seconds(real_at(advice, "seconds")).text);
}

struct words words_for_bytes(long long bytes)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    struct words words;
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    if (bytes < 10000)
        snprintf(words.text, sizeof words.text, "%lld byte%s", bytes, plural(bytes));
    else
        snprintf(words.text, sizeof words.text, "%.1f %s", amount, units[unit]);
    return words;
}

struct words words_for_size(const json_t *call)
{
    const char *reason = text_at(call, "reason");
    bool partial = strcmp(reason, "failed") == 0 || strcmp(reason, "not_recorded") == 0;
    struct words words = { "" };
    text_append(words.text, sizeof words.text, "%s%s",
                words_for_bytes(number_at(call, "bytes")).text, partial ? " known" : "");
    return words;
}

struct words words_for_outcome(const json_t *call)
{
    static const struct {
        const char *reason, *words;
    } outcomes[] = {
        { "interleaved", "two-phase, since the requests interleave" },
        { "enabled", "two-phase, since a hint enables it" },
        { "not_interleaved", "independent, since the requests do not interleave" },
        { "disabled", "independent, since a hint disables two-phase I/O" },
        { "not_modelled", "not modelled" },
        { "failed", "failed on at least one rank" },
        { "not_recorded", "not analysed, since a rank's view or position is unknown" },
    };
    struct words words;
    text_copy(words.text, sizeof words.text, text_at(call, "reason"));
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
        if (strcmp(text_at(call, "reason"), outcomes[i].reason) == 0)
            text_copy(words.text, sizeof words.text, outcomes[i].words);
    }
    return words;
}

struct words words_for_title(const json_t *report)
{
    struct words words = { "plan" };
    if (json_is_integer(json_object_get(report, "job")))
        snprintf(words.text, sizeof words.text, "job %lld", number_at(report, "job"));
    return words;
}

static json_t *sentence_of_culprit(const json_t *culprit)
{
    return json_sprintf(
        "The others were held up for %s by %s, which %s.",
        words_for_seconds(real_at(culprit, "seconds")).text, words_for_culprit(culprit).text,
        strcmp(text_at(culprit, "kind"), "late") == 0 ? "came late" : "was longest at the disk");
}

json_t *words_of_answer(const json_t *report)
{
    json_t *sentences = json_array();
    const json_t *summary = json_object_get(report, "summary");
    if (!json_is_object(summary))
        return sentences;
    double seconds = real_at(summary, "io_seconds");
    json_array_append_new(
        sentences, json_sprintf("I/O took %.*f%% of the job's time, %s of %s, for %s at %s.",
                                real_at(summary, "share") < 0.1, 100 * real_at(summary, "share"),
                                words_for_seconds(seconds).text,
                                words_for_seconds(real_at(summary, "job_seconds")).text,
                                words_for_bytes(number_at(summary, "bytes")).text,
                                words_for_rate(real_at(summary, "bytes_per_second")).text));
    for (const struct summary_part *part = summary_parts; part < summary_parts + SUMMARY_PARTS;
         part++) {
        if (strcmp(part->name, text_at(summary, "cause")) == 0)
            json_array_append_new(
                sentences, json_sprintf("The largest cause is %s, with %s.", part->words,
                                        words_for_seconds(real_at(summary, part->field)).text));
    }
    size_t i;
    json_t *culprit;
    json_array_foreach (json_object_get(summary, "culprits"), i, culprit)
        json_array_append_new(sentences, sentence_of_culprit(culprit));
    if (number_at(summary, "bytes_read_back") > 0)
        json_array_append_new(
            sentences, json_sprintf("MPI read %s only to write it back.",
                                    words_for_bytes(number_at(summary, "bytes_read_back")).text));
    return sentences;
}

json_t *words_about_report(const json_t *report)
{
    static const struct {
        const char *reason, *words;
    } reasons[] = {
        { "too_many_files", "a process traces 64 files at once, and reports 256 in all" },
        { "too_many_ranks", "more than 4096 ranks shared the file" },
        { "other_job", "the file was shared with processes that may not be traced" },
        { "newer_format", "the record is from a later release; use that release's ringctl" },
    };
    json_t *sentences = json_array();
    const json_t *untraced = json_object_get(report, "untraced");
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        long long count = number_at(untraced, reasons[i].reason);
        if (count > 0)
            json_array_append_new(sentences, json_sprintf("%lld file%s left out: %s.", count,
                                                          plural(count), reasons[i].words));
    }
    if (json_is_true(json_object_get(report, "crowded_out")))
        json_array_append_new(sentences,
                              json_string("Newer reports have begun to crowd this one out of the "
                                          "ring, so its earliest files may be missing."));
    if (json_array_size(json_object_get(report, "files")) + json_object_size(untraced) == 0)
        json_array_append_new(
            sentences,
            json_string(
                "No file has been reported. The tracer does not see plain I/O, files that failed "
                "to open, or programs that link MPI statically, and it needs the daemon of each "
                "file's rank 0."));
    return sentences;
}

__attribute__((format(printf, 3, 4))) static void add_fact(json_t *facts, const char *label,
                                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(facts, json_pack("[s, o]", label, json_vsprintf(format, arguments)));
    va_end(arguments);
}

static void add_hints(json_t *facts, const json_t *file)
{
    json_t *line = json_string("");
    for (const char *const *key = words_main_hints; *key != NULL; key++) {
        const char *value = io_json_hint(json_object_get(file, "hints"), *key);
        if (value == NULL || line == NULL)
            continue;
        json_t *longer = json_sprintf("%s%s%s=%s", json_string_value(line),
                                      json_string_length(line) > 0 ? " " : "", *key, value);
        json_decref(line);
        line = longer;
    }
    if (json_string_length(line) > 0)
        json_array_append_new(facts, json_pack("[s, O]", "hints", line));
    json_decref(line);

    size_t i;
    json_t *hint;
    json_array_foreach (json_object_get(file, "ignored_hints"), i, hint) {
        const char *actual = io_json_hint(hint, "in_effect");
        add_fact(facts, "ignored", "%s=%s, asked for at %s; %s%s", text_at(hint, "key"),
                 text_at(hint, "asked"), text_at(hint, "when"),
                 actual == NULL ? "MPI did not take it up" : "in effect is ",
                 actual == NULL ? "" : actual);
    }
}

static void add_sources(json_t *facts, const json_t *file)
{
    const json_t *sources = json_object_get(file, "sources");
    const char *aggregators = text_at(sources, "aggregators");
    bool listed = strcmp(aggregators, "mpi") == 0;
    if (strcmp(text_at(sources, "hints"), "mpi") != 0) {
        add_fact(facts, "computed", "everything, by the rules of ROMIO's generic driver");
        return;
    }
    if (strcmp(text_at(sources, "observed"), "seen") == 0)
        add_fact(facts, "seen", "all times, and the bytes that each rank read and wrote");
    if (strcmp(aggregators, "seen") == 0) {
        add_fact(facts, "from MPI", "hints and sizes; %s is not modelled",
                 text_at(file, "library"));
        return;
    }
    add_fact(facts, "from MPI", "hints, %sand each rank's view, position and size",
             listed ? "aggregators, " : "");
    bool completed = strcmp(aggregators, "computed") == 0;
    if (strcmp(text_at(sources, "domains"), "computed") == 0)
        add_fact(facts, "computed", "%swhether two-phase I/O ran, and the domains and their bytes",
                 completed ? "the aggregators that MPI's list cuts off, " : "");
    else if (completed)
        add_fact(facts, "computed", "the aggregators that MPI's list cuts off");
    if (strcmp(aggregators, "unknown") == 0)
        add_fact(facts, "unknown", "the aggregators that MPI's list cuts off, and so the domains");
}

static void add_driver(json_t *facts, const json_t *file)
{
    json_t *hints = json_object_get(file, "hints");
    const char *driver = text_at(hints, "romio_filesystem_type");
    if (io_rules_from_hints(io_json_hint, hints).modelled ||
        strcmp(text_at(json_object_get(file, "sources"), "aggregators"), "seen") == 0)
        return;
    add_fact(facts, "unknown",
             "the domains: the driver \"%.*s\" with romio_cb_pfr=%s divides files by rules that "
             "are not modelled",
             (int)strcspn(driver, ":"), driver, text_at(hints, "romio_cb_pfr"));
}

static void add_time(json_t *facts, const json_t *summary)
{
    struct words parts = { "" };
    for (const struct summary_part *part = summary_parts; part < summary_parts + SUMMARY_PARTS;
         part++) {
        if (real_at(summary, part->field) > 0)
            text_append(parts.text, sizeof parts.text, "%s%s %s", parts.text[0] ? ", " : "",
                        part->name, words_for_seconds(real_at(summary, part->field)).text);
    }
    if (parts.text[0] != '\0')
        add_fact(facts, "time", "%s in %s, which took longest: %s",
                 words_for_seconds(real_at(summary, "io_seconds")).text,
                 words_for_culprit(summary).text, parts.text);
}

static void add_transfers(json_t *facts, const json_t *file)
{
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(file, "transfers"), i, row) {
        long long calls = number_at(row, "calls");
        if (!json_is_true(json_object_get(row, "collective")))
            add_fact(facts, text_at(row, "op"), "%lld independent call%s, %s: %s", calls,
                     plural(calls), words_for_bytes(number_at(row, "bytes")).text,
                     words_for_pieces(row).text);
    }
    if (number_at(file, "disagreeing_calls") > 0)
        add_fact(facts, "disagree",
                 "in %lld of %lld calls, other ranks or bytes were seen than were computed; "
                 "believe what was seen",
                 number_at(file, "disagreeing_calls"), number_at(file, "compared_calls"));
}

json_t *words_about_file(const json_t *file)
{
    json_t *facts = json_array();
    long long ranks = number_at(file, "ranks");
    long long nodes = (long long)json_array_size(json_object_get(file, "nodes"));
    add_fact(facts, "opened", "by %lld rank%s on %lld node%s%s", ranks, plural(ranks), nodes,
             plural(nodes),
             json_is_true(json_object_get(file, "closed"))
                 ? ""
                 : "; not closed yet, so its latest calls may be missing");
    add_time(facts, json_object_get(file, "summary"));
    add_hints(facts, file);
    add_sources(facts, file);
    add_driver(facts, file);

    size_t i;
    json_t *total;
    json_array_foreach (json_object_get(file, "totals"), i, total) {
        long long calls = number_at(total, "calls");
        add_fact(facts, text_at(total, "op"), "%lld call%s, %s: %s", calls, plural(calls),
                 words_for_size(total).text, words_for_outcome(total).text);
    }
    add_transfers(facts, file);
    if (number_at(file, "call_count") == 0)
        add_fact(facts, "calls", "no collective read or write");
    if (number_at(file, "folded_calls") > 0)
        add_fact(facts, "folded", "%lld of %lld calls are not listed, and count only in the totals",
                 number_at(file, "folded_calls"), number_at(file, "call_count"));
    if (number_at(file, "lost_calls") > 0)
        add_fact(facts, "lost", "%lld calls are in no total: the tracer's queue was full",
                 number_at(file, "lost_calls"));
    return facts;
}

bool has_aggregated(const json_t *file)
{
    size_t i;
    json_t *aggregator;
    json_array_foreach (json_object_get(file, "aggregators"), i, aggregator) {
        if (number_at(aggregator, "calls") > 0)
            return true;
    }
    return json_array_size(json_object_get(file, "observed")) == 0;
}

json_t *rows_of_call(const json_t *call)
{
    const json_t *two_phase = json_object_get(call, "two_phase");
    if (!json_is_boolean(two_phase))
        return json_object_get(call, "observed");
    return json_object_get(call, json_is_true(two_phase) ? "domains" : "requests");
}

struct span span_of_call(const json_t *call)
{
    struct span span = { LLONG_MAX, -1 };
    size_t i;
    json_t *row;
    json_array_foreach (rows_of_call(call), i, row) {
        span.first = MIN(span.first, number_at(row, "first"));
        span.last = MAX(span.last, number_at(row, "last"));
    }
    return span;
}

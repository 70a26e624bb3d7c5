/* Advice on one file. Each piece rests on figures in its record, and names the hints to set. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "io/model/record.h"
#include "io/report/report.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

#define UNEVEN_RATIO 1.5 /* of the busiest aggregator's bytes to an even share */

/* What several pieces of advice need to know. */
struct study {
    json_t *advice;
    const json_t *file;
    const json_t *balance;
    const json_t *nodes;
    const json_t *aggregators;
    struct io_rules rules;
    long long ranks;
    json_t *ranks_by_host; /* how many each processor name has */
};

/* Takes the reference to `hints`, an object that may be empty. */
__attribute__((format(printf, 4, 5))) static void advise(struct study *study, const char *kind,
                                                         json_t *hints, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(study->advice,
                          json_pack("{s:s, s:o, s:o}", "kind", kind, "text",
                                    json_vsprintf(format, arguments), "hints", hints));
    va_end(arguments);
}

static json_t *number_hint(const char *key, long long value)
{
    return json_pack("{s:o}", key, json_sprintf("%lld", value));
}

static void check_one_node(struct study *study)
{
    const char *node = text_at(json_array_get(study->aggregators, 0), "node");
    size_t i;
    json_t *aggregator;
    json_array_foreach (study->aggregators, i, aggregator) {
        if (strcmp(text_at(aggregator, "node"), node) != 0)
            return;
    }
    size_t nodes = json_array_size(study->nodes);
    size_t hosts = json_object_size(study->ranks_by_host);
    if (nodes < 2)
        return;
    json_t *hints = number_hint("cb_nodes", hosts > 1 ? (long long)hosts : study->ranks);
    json_object_set_new(hints, "cb_config_list", json_string(hosts > 1 ? "*:1" : "*:*"));
    advise(study, "one_node", hints,
           "The ranks are on %zu nodes, but all aggregation is on node %s.%s", nodes, node,
           hosts > 1 ? "" : " The nodes share a host name, so ROMIO takes them for one.");
}

/* The fewest aggregators a host that make `wanted` in all, which is at most the ranks. */
static long long needed_per_host(const struct study *study, long long wanted)
{
    for (long long each = 1;; each++) {
        long long total = 0;
        bool more = false;
        const char *host;
        json_t *ranks;
        json_object_foreach (study->ranks_by_host, host, ranks) {
            total += MIN(each, json_integer_value(ranks));
            more |= json_integer_value(ranks) > each;
        }
        if (total >= wanted || !more)
            return each;
    }
}

static void check_capped(struct study *study)
{
    size_t i;
    json_t *hint;
    json_array_foreach (json_object_get(study->file, "ignored_hints"), i, hint) {
        long long asked = strtoll(text_at(hint, "asked"), NULL, 10);
        long long wanted = MIN(asked, study->ranks);
        if (strcmp(text_at(hint, "key"), "cb_nodes") != 0 ||
            strcmp(text_at(hint, "when"), "open") != 0 || wanted <= study->rules.aggregators)
            continue;
        advise(study, "capped",
               json_pack("{s:o}", "cb_config_list",
                         json_sprintf("*:%lld", needed_per_host(study, wanted))),
               "cb_nodes asks for %lld aggregators, but cb_config_list=%s allows only %d.", asked,
               text_at(json_object_get(study->file, "hints"), "cb_config_list"),
               study->rules.aggregators);
    }
}

static bool is_mostly_widened(const struct study *study)
{
    return 2 * number_at(study->balance, "widened_calls") > number_at(study->balance, "calls");
}

static const char widened[] = " Empty requests far from the data stretch the range that is divided:"
                              " give those ranks some data, or an offset within it.";

static void check_idle(struct study *study)
{
    long long count = (long long)json_array_size(study->aggregators);
    long long busy = number_at(study->balance, "most_busy");
    if (busy >= count)
        return;
    json_t *hints;
    const char *cause = "";
    if (is_mostly_widened(study)) {
        /* Fewer aggregators would leave the same share of them idle; no hint narrows the range. */
        hints = json_object();
        cause = widened;
    } else if (study->rules.min_domain_bytes > 0) {
        hints = number_hint("romio_min_fdomain_size", 0);
        cause = " romio_min_fdomain_size keeps the domains wide.";
    } else {
        /* cb_nodes alone would keep the start of the list, which may be all on one host. */
        hints = number_hint("cb_nodes", busy);
        json_object_set_new(hints, "cb_config_list",
                            json_sprintf("*:%lld", needed_per_host(study, busy)));
        if (study->rules.stripe_bytes > 0)
            cause = " A call's data lies in too few stripes for them all.";
    }
    advise(study, "idle", hints,
           "In every call, %lld or more of the %lld aggregators had no data.%s", count - busy,
           count, cause);
}

static void check_uneven(struct study *study)
{
    long long even = number_at(study->balance, "even_bytes");
    double ratio = (double)number_at(study->balance, "busiest_bytes") / (double)MAX(even, 1);
    if (ratio < UNEVEN_RATIO)
        return;
    long long share = even / number_at(study->balance, "calls");
    json_t *hints;
    const char *cause;
    if (is_mostly_widened(study)) {
        hints = json_object();
        cause = widened;
    } else if (study->rules.min_domain_bytes > share) {
        hints = number_hint("romio_min_fdomain_size", 0);
        cause = " romio_min_fdomain_size leaves the last domain short.";
    } else if (2 * study->rules.stripe_bytes > share) {
        long long finer = 1;
        while (finer * 16 <= share)
            finer *= 2;
        hints = number_hint("striping_unit", finer);
        cause = " Stripes this wide move the boundaries a long way.";
    } else if (study->rules.aggregators < study->ranks) {
        hints = number_hint("cb_nodes", study->ranks);
        json_object_set_new(hints, "cb_config_list", json_string("*:*"));
        cause = " The data is dense in only part of the range, which more domains would cut finer.";
    } else {
        hints = json_pack("{s:s, s:s}", "romio_cb_write", "disable", "romio_cb_read", "disable");
        cause = " The data is dense in only part of the range, and every rank aggregates already.";
    }
    advise(study, "uneven", hints, "The busiest aggregator handled %.1f times an even share.%s",
           ratio, cause);
}

static void check_stripes(struct study *study)
{
    long long shared = number_at(study->balance, "shared_blocks");
    long long block = number_at(study->file, "block_bytes");
    if (shared > 0)
        advise(study, "straddles_stripes", number_hint("striping_unit", block),
               "%lld domain boundar%s inside a stripe of %lld bytes, so two aggregators wrote to "
               "one stripe at once.",
               shared, shared == 1 ? "y fell" : "ies fell", block);
}

static void check_fallback(struct study *study)
{
    size_t i;
    json_t *total;
    json_array_foreach (json_object_get(study->file, "totals"), i, total) {
        long long calls = number_at(total, "calls");
        long long bytes = number_at(total, "bytes");
        if (!json_is_false(json_object_get(total, "two_phase")) || study->ranks < 2 || calls < 1 ||
            bytes == 0)
            continue;
        const char *op = text_at(total, "op");
        const char *key = strcmp(op, "read") == 0 ? "romio_cb_read" : "romio_cb_write";
        bool disabled = strcmp(text_at(total, "reason"), "disabled") == 0;
        advise(study, "independent", json_pack("{s:s}", key, disabled ? "automatic" : "enable"),
               "%lld collective %s%s fell back to independent I/O, of %s a rank on average, since "
               "%s. Aggregation pays when the pieces are small.",
               calls, op, plural(calls), words_for_bytes(bytes / calls / study->ranks).text,
               disabled ? "a hint disables two-phase I/O" : "the requests do not interleave");
    }
}

json_t *report_advise(const json_t *file)
{
    struct study study = {
        .advice = json_array(),
        .file = file,
        .balance = json_object_get(file, "balance"),
        .nodes = json_object_get(file, "nodes"),
        .aggregators = json_object_get(file, "aggregators"),
        .rules = io_rules_from_hints(io_json_hint, json_object_get(file, "hints")),
        .ranks = number_at(file, "ranks"),
        .ranks_by_host = json_object(),
    };
    size_t i;
    json_t *node;
    json_array_foreach (study.nodes, i, node) {
        const char *host = text_at(node, "host");
        json_int_t ranks = (json_int_t)json_array_size(json_object_get(node, "ranks"));
        json_object_set_new(study.ranks_by_host, host,
                            json_integer(number_at(study.ranks_by_host, host) + ranks));
    }
    check_capped(&study);
    if (number_at(study.balance, "calls") > 0) {
        check_one_node(&study);
        check_idle(&study);
        check_uneven(&study);
        check_stripes(&study);
    }
    check_fallback(&study);
    json_decref(study.ranks_by_host);
    return study.advice;
}

/* Advice on one file. Each piece rests on figures in its record, and names the hints to set. For a
 * file that was timed it also has a stake: the most time that following it could save. */
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "io/model/record.h"
#include "io/report/report.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define UNEVEN_RATIO 1.5 /* of the busiest aggregator's bytes to an even share */
#define WASTE_MIN 0.6    /* of the bytes that move; reading back all that is written makes 0.5 */
#define SLOW_RATIO 2.0   /* of a culprit's time for a byte to the others' */

enum {
    SMALL_BYTES = 64 * 1024, /* in a system call, on average */
    MANY_CALLS = 100,
    BUFFER_BYTES = 16 << 20, /* ROMIO's own cb_buffer_size */
};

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
    const json_t *summary; /* NULL if the file was not timed */
    double two_phase_disk_seconds;
};

/* Takes the reference to `hints`, an object that may be empty. */
__attribute__((format(printf, 5, 6))) static void
advise(struct study *study, const char *kind, double stake, json_t *hints, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *piece = json_pack("{s:s, s:o, s:o}", "kind", kind, "text",
                              json_vsprintf(format, arguments), "hints", hints);
    va_end(arguments);
    if (!report_takes_hints(study->file))
        json_object_clear(json_object_get(piece, "hints"));
    size_t place = json_array_size(study->advice);
    if (study->summary != NULL) {
        stake = MIN(stake, real_at(study->summary, "io_seconds"));
        json_object_set_new(piece, "seconds", json_real(stake));
        while (place > 0 && real_at(json_array_get(study->advice, place - 1), "seconds") < stake)
            place--;
    }
    json_array_insert_new(study->advice, place, piece);
}

static const json_t *transfers_of(const struct study *study, bool collective, const char *op)
{
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(study->file, "transfers"), i, row) {
        if (json_is_true(json_object_get(row, "collective")) == collective &&
            strcmp(text_at(row, "op"), op) == 0)
            return row;
    }
    return NULL;
}

static long long mean_piece(const json_t *transfers)
{
    return number_at(transfers, "bytes_moved") / MAX(number_at(transfers, "system_calls"), 1);
}

static bool is_piecemeal(const json_t *transfers)
{
    return number_at(transfers, "system_calls") >= MANY_CALLS &&
           mean_piece(transfers) < SMALL_BYTES;
}

/* The share of the bytes that moved which the program had not asked for. */
static double waste_of(const json_t *transfers)
{
    double all = real_at(transfers, "bytes_moved") + real_at(transfers, "bytes_read_back");
    return all > 0 ? MAX(1 - real_at(transfers, "bytes") / all, 0) : 0;
}

/* What two-phase I/O's disk time would lose if it were shared out `times` as widely. */
static double stake_of_spreading(const struct study *study, double times)
{
    return times > 1 ? study->two_phase_disk_seconds * (1 - 1 / times) : 0;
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
    advise(study, "one_node", stake_of_spreading(study, (double)nodes), hints,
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
               stake_of_spreading(study, (double)wanted / MAX(study->rules.aggregators, 1)),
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
    advise(study, "idle", stake_of_spreading(study, (double)count / (double)MAX(busy, 1)), hints,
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
    advise(study, "uneven", stake_of_spreading(study, ratio), hints,
           "The busiest aggregator handled %.1f times an even share.%s", ratio, cause);
}

static void check_stripes(struct study *study)
{
    long long shared = number_at(study->balance, "shared_blocks");
    long long block = number_at(study->file, "block_bytes");
    /* At worst, the stripes that were shared were written twice over. */
    double share =
        2 * (double)shared * (double)block / MAX(real_at(study->balance, "busiest_bytes"), 1);
    if (shared > 0)
        advise(study, "straddles_stripes", study->two_phase_disk_seconds * MIN(share, 1),
               number_hint("striping_unit", block),
               "%lld domain boundar%s inside a stripe of %lld bytes, so two aggregators wrote to "
               "one stripe at once.",
               shared, shared == 1 ? "y fell" : "ies fell", block);
}

/* Of the collective reads or writes, the part that one of the totals stands for. */
static double share_of(const json_t *total, const json_t *transfers)
{
    return MIN(real_at(total, "bytes") / MAX(real_at(transfers, "bytes"), 1), 1);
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
        const json_t *seen = transfers_of(study, true, op);
        if (study->summary != NULL && !is_piecemeal(seen) && waste_of(seen) < WASTE_MIN)
            continue;
        advise(study, "independent", real_at(seen, "mpi_seconds") * share_of(total, seen),
               json_pack("{s:s}", key, disabled ? "automatic" : "enable"),
               "%lld collective %s%s fell back to independent I/O, of %s a rank on average, since "
               "%s. Aggregation pays when the pieces are small.",
               calls, op, plural(calls), words_for_bytes(bytes / calls / study->ranks).text,
               disabled ? "a hint disables two-phase I/O" : "the requests do not interleave");
    }
}

static void check_small_writes(struct study *study)
{
    const json_t *seen = transfers_of(study, false, "write");
    bool sieved = waste_of(seen) >= WASTE_MIN;
    if (number_at(seen, "ranks") < 2 || !(is_piecemeal(seen) || sieved))
        return;
    advise(
        study, "small_independent", real_at(seen, "mpi_seconds"), json_object(),
        "%lld ranks wrote independently, in %s. Write collectively, so that MPI can join the "
        "pieces: "
        "with MPI_File_write_all; in HDF5, H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE); in h5py, "
        "inside \"with dataset.collective:\".",
        number_at(seen, "ranks"), words_for_pieces(seen).text);
}

/* To write or read pieces with holes between them, ROMIO moves the holes too. */
static void check_holes(struct study *study, bool collective, const char *op)
{
    const json_t *seen = transfers_of(study, collective, op);
    if (waste_of(seen) < WASTE_MIN)
        return;
    bool reads = strcmp(op, "read") == 0;
    json_t *hints = json_pack("{s:s}", reads ? "romio_ds_read" : "romio_ds_write", "disable");
    if (collective)
        json_object_set_new(hints, reads ? "romio_cb_read" : "romio_cb_write",
                            json_string("disable"));
    advise(study, "holes", real_at(seen, "mpi_seconds") * waste_of(seen), hints,
           "%.0f%% of the bytes that %s %ss moved were not asked for: MPI %s the holes between the "
           "pieces. Moving only the pieces is faster unless they are tiny.",
           100 * waste_of(seen), collective ? "collective" : "independent", op,
           reads ? "reads" : "reads and writes back");
}

static void check_buffer(struct study *study)
{
    const char *hint = text_at(json_object_get(study->file, "hints"), "cb_buffer_size");
    long long buffer = strtoll(hint, NULL, 10);
    double rounds = real_at(study->balance, "busiest_bytes") / real_at(study->balance, "calls") /
                    (double)MAX(buffer, 1);
    if (study->summary != NULL && buffer > 0 && buffer <= BUFFER_BYTES / 16 && rounds >= 4)
        advise(study, "small_buffer",
               real_at(study->summary, "exchange_seconds") * (1 - 1 / rounds),
               number_hint("cb_buffer_size", BUFFER_BYTES),
               "A buffer of %s makes each call take %.0f rounds of exchange.",
               words_for_bytes(buffer).text, rounds);
}

/* A cb_config_list that leaves out a node's host, unless that is the only one or ROMIO would
 * misread its name. */
static json_t *hints_without(const struct study *study, const char *name)
{
    size_t i;
    json_t *node;
    json_array_foreach (study->nodes, i, node) {
        const char *host = text_at(node, "host");
        if (strcmp(text_at(node, "name"), name) == 0 && text_is_word(host, HOST_NAME_MAX) &&
            json_object_size(study->ranks_by_host) > 1 && number_at(study->balance, "calls") > 0)
            return json_pack("{s:o}", "cb_config_list",
                             json_sprintf("%s:0,*:%lld", host,
                                          needed_per_host(study, study->rules.aggregators)));
    }
    return json_object();
}

static void check_culprits(struct study *study)
{
    size_t i;
    json_t *culprit;
    json_array_foreach (json_object_get(study->summary, "culprits"), i, culprit) {
        double stake = real_at(culprit, "seconds");
        if (strcmp(text_at(culprit, "kind"), "late") == 0)
            advise(study, "late", stake, json_object(),
                   "The others wait for %s to arrive. No hint helps: even out the work before each "
                   "call.",
                   words_for_culprit(culprit).text);
        else if (real_at(culprit, "slowness") >= SLOW_RATIO)
            advise(
                study, "slow", stake, hints_without(study, text_at(culprit, "node")),
                "At the disk, %s takes %.1f times as long over a byte as the others. Look at that "
                "node's way to the file system, or keep I/O off it.",
                words_for_culprit(culprit).text, real_at(culprit, "slowness"));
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
    if (json_is_object(json_object_get(file, "summary")))
        study.summary = json_object_get(file, "summary");
    json_t *total;
    json_array_foreach (json_object_get(file, "totals"), i, total) {
        const json_t *seen = transfers_of(&study, true, text_at(total, "op"));
        if (json_is_true(json_object_get(total, "two_phase")))
            study.two_phase_disk_seconds += real_at(seen, "disk_seconds") * share_of(total, seen);
    }
    check_capped(&study);
    if (number_at(study.balance, "calls") > 0) {
        check_one_node(&study);
        check_idle(&study);
        check_uneven(&study);
        check_stripes(&study);
        check_buffer(&study);
    }
    check_fallback(&study);
    check_small_writes(&study);
    for (int collective = 0; collective <= 1; collective++) {
        check_holes(&study, collective, "write");
        check_holes(&study, collective, "read");
    }
    check_culprits(&study);
    json_decref(study.ranks_by_host);
    return study.advice;
}

/* The words in which the text and the page both put a report's fields. */
#ifndef IO_REPORT_WORDS_H
#define IO_REPORT_WORDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "io/model/stored.h"

static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

/* Text small enough to return by value. */
struct words {
    char text[200];
};

struct words words_for_bytes(long long bytes);
struct words words_for_rate(double bytes_per_second);
struct words words_for_seconds(double seconds);

/* Print a line. Every one for a terminal goes through here, so no name in it can steer that. */
void words_print(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The hints that are always shown, up to a NULL. */
extern const char *const words_main_hints[];

/* "rank 3 on b" or "node b"; the system calls of one of a file's transfers; a timed call's parts;
 * and a piece of advice's stake. The last two may be empty. */
struct words words_for_culprit(const json_t *culprit);
struct words words_for_pieces(const json_t *transfers);
struct words words_for_split(const json_t *call);
struct words words_for_stake(const json_t *advice);

/* For a call or a total: its bytes; and whether two-phase I/O ran, and why. */
struct words words_for_size(const json_t *call);
struct words words_for_outcome(const json_t *call);

/* New arrays of sentences: the answer that a report leads with, what else concerns all of it, and
 * what concerns one file. The last come with labels: [[LABEL, SENTENCE], ...]. */
json_t *words_of_answer(const json_t *report);
json_t *words_about_report(const json_t *report);
json_t *words_about_file(const json_t *file);

/* "job 3" or "plan". */
struct words words_for_title(const json_t *report);

/* `nodes` is from io_nodes_by_rank(). */
static inline const char *node_of(const json_t *nodes, long long rank)
{
    const char *name = json_string_value(json_array_get(nodes, (size_t)rank));
    return name == NULL ? "?" : name;
}

/* Whether any aggregator has had data, or the file was not timed and so has nothing else to show.
 */
bool has_aggregated(const json_t *file);

struct span {
    long long first;
    long long last; /* below `first` if the span is empty */
};

/* The rows that touched the file in a call: its domains, or without two-phase I/O its requests, or
 * without a model what was observed. */
json_t *rows_of_call(const json_t *call);

/* The bytes from the first to the last that a call touched. */
struct span span_of_call(const json_t *call);

#endif

/* The words in which the text and the page both put a report's fields. */
#ifndef IO_REPORT_WORDS_H
#define IO_REPORT_WORDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

/* Text small enough to return by value. */
struct words {
    char text[200];
};

struct words words_for_bytes(long long bytes);

/* For a call or a total: its bytes; and whether two-phase I/O ran, and why. */
struct words words_for_size(const json_t *call);
struct words words_for_outcome(const json_t *call);

/* New arrays of sentences, about a whole report and about one file. Those about a file come in
 * pairs with a label: [[LABEL, SENTENCE], ...]. */
json_t *words_about_report(const json_t *report);
json_t *words_about_file(const json_t *file);

/* "job 3" or "plan". */
struct words words_for_title(const json_t *report);

/* A new array with the name of each rank's node. */
json_t *nodes_by_rank(const json_t *file);

static inline const char *node_of(const json_t *nodes, long long rank)
{
    const char *name = json_string_value(json_array_get(nodes, (size_t)rank));
    return name == NULL ? "?" : name;
}

struct span {
    long long first;
    long long last; /* below `first` if the span is empty */
};

/* The rows that touched the file in a call: its domains, or without two-phase I/O its requests. */
json_t *rows_of_call(const json_t *call);

/* The bytes from the first to the last that a call touched. */
struct span span_of_call(const json_t *call);

#endif

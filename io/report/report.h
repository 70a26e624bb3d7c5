/* Reports on collective I/O, as "ringctl io" shows them. A report is the JSON object that
 * man/ringd-io.7 describes; whatever is missing from one reads as empty or zero. */
#ifndef IO_REPORT_REPORT_H
#define IO_REPORT_REPORT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Assemble a job's report from the values of `records`, which it changes, with summaries and
 * advice. `marker` is what "ringctl run" stored when it started the job, or NULL. The job ran for
 * at least `least_seconds`. Returns NULL if memory runs out. */
json_t *report_assemble(json_int_t job, json_t *marker, json_t *records, double least_seconds);

/* A new array of what the numbers in one file's record suggest. If the file has a summary, each
 * piece has the seconds at stake, and the weightiest comes first. */
json_t *report_advise(const json_t *file);

/* The file that took longest, or NULL; and whether a file's MPI-IO reads ROMIO's hints. */
const json_t *report_main_file(const json_t *report);
bool report_takes_hints(const json_t *file);

/* A new array of who handled a byte, in each listed call. */
json_t *report_find_offset(const json_t *report, int64_t offset);

/* Tables and maps for a terminal. Unless `all` is set, long lists are cut short. */
void report_write_text(FILE *out, const json_t *report, bool all);
void report_write_offset(FILE *out, const json_t *report, int64_t offset);

/* One page that needs no other file and runs no script. */
void report_write_html(FILE *out, const json_t *report);

#endif

/* ringctl's standard output and error while a job runs. One queue holds both, so that lines stay
 * whole where the two are one file; and writing never blocks, so that a job whose reader has
 * stalled can still be ended. */
#ifndef CTL_JOB_OUTPUT_H
#define CTL_JOB_OUTPUT_H

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "lib/base/bytes.h"

enum {
    OUTPUT_LINE_MAX = 1024 * 1024, /* a longer line is passed on in pieces */
};

/* One stream of one process. */
struct output_source {
    int fd;
    char prefix[80];   /* of each line; may be empty */
    struct bytes line; /* still unfinished */
    uint64_t show_ms;  /* when that is to be shown even so, or 0 */
};

/* All zeros is an empty queue. */
struct output {
    struct bytes data;
    struct bytes runs;                         /* which descriptor each stretch of `data` is for */
    const struct output_source *unfinished[2]; /* who left a line open on each stream */
    bool used[2];                              /* whether anything was ever queued for each */
    int error;                                 /* why standard output failed, or 0 */
    bool impatient;                            /* what finds no room is dropped */
    bool verbatim;                             /* no line is ended for its source */
    sd_event_source *sources[2];
};

/* Queue bytes as they are. */
void output_write(struct output *output, int fd, const void *data, size_t size);

/* Queue the whole lines that a source has written so far; with `at_once`, the rest too. A line
 * left open is ended only if another source writes. */
void output_lines(struct output *output, struct output_source *source, const void *data,
                  size_t size, bool at_once);

/* Queue the rest of a source that has ended, and release it. */
void output_end(struct output *output, struct output_source *source);

/* Whether the sources should wait. */
bool output_is_full(const struct output *output);

/* Write what there is room for now. Returns whether that was all. */
bool output_flush(struct output *output);

/* Write more in the loop, as there is room. */
void output_watch(struct output *output, sd_event *loop);

void output_clear(struct output *output);

#endif

/* A job's output on ringctl's standard streams, and its record, kept up to date in one event loop.
 * "ringctl logs" is this alone, and a job in the foreground has it and more. */
#ifndef CTL_JOB_VIEWER_H
#define CTL_JOB_VIEWER_H

#include "ctl/job/fold.h"
#include "ctl/job/follower.h"
#include "ctl/job/options.h"
#include "ctl/job/tails.h"

struct viewer_hooks {
    void *context;
    /* Every frame of a tail, logged or not. Returns whether it has dealt with it. */
    bool (*hear)(void *context, const struct tail *tail, const struct frame *frame);
};

struct viewer {
    struct viewer_hooks hooks;
    sd_event *loop;
    struct follower follower;
    struct tails tails;
    struct output output;
    bool is_whole;        /* no output has been found missing */
    enum job_style style; /* may be set before the first step */
    bool raw;             /* the terminal is */

    struct table sources; /* by process: its two struct output_source */
    struct fold fold;
    uint32_t attempt;    /* the latest that a log has begun */
    size_t restarts;     /* that it has told of */
    bool on_terminal[2]; /* standard output, and error */
    uint64_t show_ms;    /* the earliest of theirs, or UINT64_MAX */
    sd_event_source *daemon;
    unsigned connection; /* the follower's that `daemon` watches */
    uint64_t due_ms;
};

/* Borrows the client and the token, which is "" for one that only reads; that adds nothing to the
 * output, but for a line at each restart. */
void viewer_open(struct viewer *viewer, struct ring_client *client, json_t *record,
                 enum tails_extent extent, const char *token, const struct viewer_hooks *hooks);
void viewer_close(struct viewer *viewer);

/* Queue what has come. Returns whether the tails are done, and the job too unless it is read only
 * so far. */
bool viewer_step(struct viewer *viewer);

/* Wait for anything to happen, but not beyond `due_ms`. */
void viewer_wait(struct viewer *viewer, uint64_t due_ms);

/* Queue the lines that were never finished, and what was kept to be folded. */
void viewer_end_lines(struct viewer *viewer);

/* Tell of the record's restarts, up to the one that led to this attempt. */
void viewer_tell_restarts(struct viewer *viewer, uint64_t attempt);

/* Queue "ringctl: ..." for standard error, safe for a terminal. */
void viewer_say(struct viewer *viewer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif

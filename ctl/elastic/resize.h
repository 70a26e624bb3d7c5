/* What "ringctl grow" and "ringctl shrink" share: their options, and finding the job. */
#ifndef CTL_ELASTIC_RESIZE_H
#define CTL_ELASTIC_RESIZE_H

#include "ctl/ctl.h"
#include "jobs/protocol/roster.h"

enum {
    RESIZE_CHECK_MS = 500, /* how often a command that waits makes sure that the job still runs */
};

struct resize {
    const char *name; /* JOB, as typed */
    size_t count;     /* 0 if -n is not given */
    const char *nodes;
    int timeout_ms; /* 0 for not waiting */
    bool json;

    struct ring_client *client;
    struct ring_members *members;
    json_t *record;
    struct roster roster;
};

enum {
    RESIZE_OPTION_NODES = 0x1000,
    RESIZE_OPTION_TIMEOUT,
    RESIZE_OPTION_JSON,
    RESIZE_OPTION_END,
};
/* clang-format off */
#define RESIZE_OPTIONS                                             \
    { "nodes", required_argument, NULL, RESIZE_OPTION_NODES },     \
    { "timeout", required_argument, NULL, RESIZE_OPTION_TIMEOUT }, \
    { "json", no_argument, NULL, RESIZE_OPTION_JSON }
/* clang-format on */
#define RESIZE_OPTIONS_HELP                                                                        \
    "  --timeout SECONDS  how long to wait, 60 by default; 0 does not. The request stands after\n" \
    "  --json             report as JSON\n"
#define RESIZE_DEFAULTS ((struct resize){ .timeout_ms = 60000 })

/* Apply -n or one of those options. A bad value exits with CTL_USAGE. */
void resize_option(struct resize *resize, int option, const char *value);

/* Take JOB from the arguments that are left, connect, and read the roster of that job, which must
 * have members. Returns an exit status, after reporting why if that is not CTL_DONE. */
int resize_open(struct resize *resize, int argc, char **argv);
void resize_close(struct resize *resize);

bool resize_job_has_ended(const struct resize *resize);

/* Report that `count` processes were "added" or "removed"; or if not `done`, asked to be. */
int resize_report(const struct resize *resize, const char *verb, size_t count, bool done);

#endif

/* What exec, run and scatter do alike before there is a job. */
#ifndef CTL_JOB_OPTIONS_H
#define CTL_JOB_OPTIONS_H

#include "jobs/core/life.h"
#include "jobs/core/placement.h"
#include "jobs/protocol/fields.h"

/* How ringctl writes what the processes write. */
enum job_style {
    STYLE_PLAIN,
    STYLE_NODES,  /* each line after its node's name */
    STYLE_RANKS,  /* or after its process's number */
    STYLE_FOLDED, /* standard output at the end, once for all nodes that gave the same */
};

/* Who gets ringctl's standard input. */
enum job_input {
    INPUT_FIRST,
    INPUT_ALL,
    INPUT_NONE,
    INPUT_TERMINAL, /* the only process, through a terminal of its own */
};

/* What a job is to run. */
struct job_spec {
    enum job_kind kind;
    const char *name;  /* or NULL */
    const char *nodes; /* a SET, or NULL */
    char **argv;
    struct bytes environment; /* fields "env", for every process */
    bool whole_environment;   /* the caller's comes before those */
    json_t *programs;         /* as in a plan, if it has several or they have fields; or NULL */
    json_t *hosts;            /* the same, unless they are the whole ring */
    size_t universe;          /* or 0 for their cores */
    const char *bind;         /* a kind for cores_bind(), or NULL */
    bool unbound;             /* not even to its slots */
    unsigned cores;           /* for each process, or 0 */
    unsigned gpus;            /* the same */
    unsigned gpus_there;      /* on each of its nodes, if it takes some without the queue */
    json_t *labels;           /* that its nodes must have, or NULL */
    uint64_t time_ms;         /* the limits on each process, or 0 */
    uint64_t memory_bytes;
    enum job_style style;
    enum job_input input;
    struct life_limits limits;
    bool detach;
    bool is_queued;
    bool trace_io;
    bool follow_ring;         /* each node that joins the ring gets a process */
    struct bytes checkpoints; /* fields "checkpoint" */
    json_t *avoided;          /* the ranks of the nodes that a restart must not use, or NULL */
    bool is_sweep;
    bool copy_program;
    struct bytes copy_files; /* fields "path", and "command" for each program after the first */
};

#define JOB_SPEC(job_kind)                  \
    ((struct job_spec){ .kind = (job_kind), \
                        .limits = { LIFE_NODE_GRACE_MS, false, LIFE_EXIT_TIMEOUT_MS, 0 } })

/* Options that exec, run and scatter share, for their tables. Theirs start at JOB_OPTION_END. */
enum {
    JOB_OPTION_NODES = 0x1000,
    JOB_OPTION_NAME,
    JOB_OPTION_ENV,
    JOB_OPTION_ENV_ALL,
    JOB_OPTION_COPY,
    JOB_OPTION_COPY_FILE,
    JOB_OPTION_NODE_GRACE,
    JOB_OPTION_TIME,
    JOB_OPTION_MEM,
    JOB_OPTION_DETACH, /* these two are not for scatter */
    JOB_OPTION_NO_STDIN,
    JOB_OPTION_END,
};
/* clang-format off */
#define JOB_OPTIONS                                                \
    { "nodes", required_argument, NULL, JOB_OPTION_NODES },        \
    { "name", required_argument, NULL, JOB_OPTION_NAME },          \
    { "env", required_argument, NULL, JOB_OPTION_ENV },            \
    { "env-all", no_argument, NULL, JOB_OPTION_ENV_ALL },          \
    { "copy", no_argument, NULL, JOB_OPTION_COPY },                \
    { "node-grace", required_argument, NULL, JOB_OPTION_NODE_GRACE }, \
    { "time", required_argument, NULL, JOB_OPTION_TIME },          \
    { "mem", required_argument, NULL, JOB_OPTION_MEM },            \
    { "copy-file", required_argument, NULL, JOB_OPTION_COPY_FILE }
/* clang-format on */
#define JOB_OPTIONS_HELP                                                                       \
    "  --nodes SET       only these: names, ranks and ranges, as in 0-2,gpu[1-4],^gpu3\n"      \
    "  --name NAME       a name for \"ringctl jobs\" and \"ringctl kill\"\n"                   \
    "  --env NAME[=TEXT] set a variable, to its value here if none is given; may repeat\n"     \
    "  --env 'OMP_*'     pass the variables that match\n"                                      \
    "  --env-all         pass all, but for those of this machine and login\n"                  \
    "  --copy            take the program from this machine to every node\n"                   \
    "  --copy-file FILE  take an input file or directory too; may repeat\n"                    \
    "  --time D          end each process that long after its start: SIGTERM, then SIGKILL\n"  \
    "  --mem SIZE        kill a process that takes more with its children, as in 512M or 4G\n" \
    "  --node-grace D    how long one of its nodes may be out of the ring; 60 s by default\n"
#define JOB_DETACH_HELP                                                             \
    "  --detach          print the job's number and return; see \"ringctl logs\"\n" \
    "  --no-stdin        leave standard input alone, as a \"while read\" loop needs\n"

/* Apply one of those options. A bad value exits with CTL_USAGE. */
void job_spec_option(struct job_spec *spec, int option, const char *value);

/* Apply the value of an option that says what to bind each process to. */
void job_spec_bind(struct job_spec *spec, const char *option, const char *value);

void job_spec_clear(struct job_spec *spec);

/* Connect and fetch the members of a working ring. Returns NULL after reporting why not. */
struct ring_members *job_connect(struct ring_client **client);

#endif

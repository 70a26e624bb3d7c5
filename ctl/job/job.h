/* A job's coordinator: the ringctl that started it. It opens a tunnel to an agent on each node,
 * serves the processes' PMI requests, relays their streams, and decides when the job is over.
 * The job ends with it, however that happens. See docs/jobs.md. */
#ifndef CTL_JOB_JOB_H
#define CTL_JOB_JOB_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "ctl/job/copy.h"
#include "ctl/job/output.h"
#include "jobs/core/placement.h"
#include "jobs/protocol/poller.h"
#include "jobs/protocol/wire.h"

enum job_kind {
    JOB_RUN,     /* MPI processes, which fail together */
    JOB_EXEC,    /* a command on each node, with its output prefixed */
    JOB_SCATTER, /* a filter on each node, whose input and output the hooks handle */
};

struct job;
struct job_process;

/* How a command takes part in its job. Any hook may be NULL. */
struct job_hooks {
    void *context;

    /* Before each wait. It may add to job->poller, and lower job->wake_at_ms. */
    void (*step)(struct job *job);

    /* The ring's members have changed, or are known for the first time. */
    void (*view)(struct job *job, const struct ring_members *members);

    /* An order for this job, other than "kill", came on JOBS_CHANNEL. */
    void (*order)(struct job *job, const char *op, json_t *order);

    /* Takes the processes' standard output instead of ringctl's own. */
    void (*output)(struct job_process *process, const struct bytes *data);

    /* A process has ended, with `failure` saying how if it failed, or else NULL. Returning true
     * means that the failure is dealt with, and does not by itself end the job. */
    bool (*ended)(struct job_process *process, const char *failure);
};

/* What the command line asks for. */
struct job_spec {
    enum job_kind kind;
    const char *name;  /* or NULL */
    const char *nodes; /* a SET, or NULL */
    char **argv;
    struct bytes environment; /* fields "env", for every process; see job_spec_setenv() */
    bool trace_io;
    bool copy_program;
    struct bytes copy_files; /* fields "path" */
    struct job_hooks hooks;
};

/* One program of a world. */
struct job_program {
    const struct placement *placement;
    const struct bytes *fields; /* of AGENT_START: arg..., and any env..., directory or channel */
};

/* Processes that start together and share an MPI_COMM_WORLD. It lasts as long as the job. */
struct job_world {
    TAILQ_ENTRY(job_world) link;
    struct job *job;
    unsigned number; /* from 0 */
    size_t size;
    struct job_process *processes; /* by rank */
    size_t starting;               /* those that have not reached MPI_Init yet */
    size_t running;                /* those that have not ended, the starting included */

    /* Its failure ends only itself, and is not the job's. The launcher may change this any time. */
    bool expendable;
    bool cancelled;
    struct job_process *spawner; /* waits in MPI_Comm_spawn until none is starting; or NULL */

    bool uses_mpi;                /* so all must call MPI_Init and MPI_Finalize */
    struct job_process *deserter; /* the first that exited without doing so, or NULL */
    char name[64];                /* of its PMI key-value space; unique on every machine */
    json_t *values;
    json_t *barriers;
};

struct job_process {
    struct job_world *world;
    uint32_t number; /* in the job */
    unsigned rank;   /* in its world */
    unsigned program;
    unsigned node_index; /* nodes are counted from 0 in their world, in order of appearance */
    unsigned local_rank; /* among its world's processes on its node */
    unsigned local_size;
    struct job_node *node;

    bool started;
    bool ended;
    bool lost;  /* with its node, so its output may be incomplete */
    int status; /* once ended, as a shell would give it */
    bool initialized;
    bool finalized;

    uint64_t input_sent;
    uint64_t input_taken;
    struct output_source output[2]; /* standard output and error */
    struct bytes pmi;               /* an unfinished request */
    unsigned values;                /* that it has added to its world's */
    unsigned barriers;              /* that it waits in */
    struct job_spawn *spawn;        /* a request that waits for hostfiles, or NULL */
};

/* One agent. A node whose processes have all ended gets a new one if it is used again. */
struct job_node {
    TAILQ_ENTRY(job_node) link;
    struct job *job;
    int rank;
    char *name;
    struct wire wire;
    struct copy_progress copied;
    struct wire deferred; /* only queues: frames that must follow the copies */
    size_t running;
    bool stopping;
};

struct job {
    struct job_spec spec;
    uint64_t number;
    struct ring_client *client; /* for requests; the job's owned registry entries hang on it */
    struct ring_client *events;
    int signals;
    struct poller poller;
    uint64_t wake_at_ms;
    struct output output;
    struct copy_list copies;
    char *directory;

    TAILQ_HEAD(, job_world) worlds;
    unsigned world_count;
    TAILQ_HEAD(, job_node) nodes;
    struct bytes processes;     /* pointers, by number */
    struct job_process *reader; /* gets standard input until that ends, or is NULL */
    json_t *record;             /* what "ringctl jobs" shows */
    json_t *names;              /* the service names that it has published, as keys */
    bool warned_of_foreign_mpi;

    bool stopping;
    uint64_t give_up_at_ms;
    uint64_t drop_output_at_ms;
    const char *state; /* for the record, once something has gone wrong */
    int status;
    struct error reason;
};

/* Options that exec, run and scatter share, for their tables. Theirs start at JOB_OPTION_END. */
enum {
    JOB_OPTION_NODES = 0x1000,
    JOB_OPTION_NAME,
    JOB_OPTION_ENV,
    JOB_OPTION_COPY,
    JOB_OPTION_COPY_FILE,
    JOB_OPTION_END,
};
/* clang-format off */
#define JOB_OPTIONS                                                \
    { "nodes", required_argument, NULL, JOB_OPTION_NODES },        \
    { "name", required_argument, NULL, JOB_OPTION_NAME },          \
    { "env", required_argument, NULL, JOB_OPTION_ENV },            \
    { "copy", no_argument, NULL, JOB_OPTION_COPY },                \
    { "copy-file", required_argument, NULL, JOB_OPTION_COPY_FILE }
/* clang-format on */
#define JOB_OPTIONS_HELP                                                                   \
    "  --nodes SET       only these nodes: names, ranks and ranges, as in 0-2,gpu1\n"      \
    "  --name NAME       a name for \"ringctl jobs\" and \"ringctl kill\"\n"               \
    "  --env NAME[=TEXT] set a variable, to its value here if none is given; may repeat\n" \
    "  --copy            take the program from this machine to every node\n"               \
    "  --copy-file FILE  take an input file too; may repeat\n"

/* Apply one of those options. A bad value exits with CTL_USAGE. */
void job_spec_option(struct job_spec *spec, int option, const char *value);

/* Give a variable to every process. A later setting wins. */
void job_spec_setenv(struct job_spec *spec, const char *name, const char *value);
void job_spec_clear(struct job_spec *spec);

/* Connect and fetch the members of a working ring. Returns NULL after reporting why not. */
struct ring_members *job_connect(struct ring_client **client);

/* Open the files to copy and take a job number. Borrows `client`. Takes over what `spec` holds,
 * also when it returns NULL after reporting why. */
struct job *job_create(struct ring_client *client, struct job_spec *spec);

/* Start a world of `count` programs. Returns NULL with an error if nothing was started; what goes
 * wrong later reaches the `ended` hook. The job's first process gets standard input. */
struct job_world *job_launch_programs(struct job *job, const struct job_program *programs,
                                      size_t count, struct error *error);

/* The same for the job's own command. `fields`, which may be NULL, adds to struct job_program's. */
struct job_world *job_launch(struct job *job, const struct placement *placement,
                             const struct bytes *fields, struct error *error);

/* Kill a world's processes, without failing the job. */
void job_cancel(struct job_world *world);

/* Close a process's standard input, once it has read what was sent. */
void job_end_input(struct job_process *process);

/* Give up on a process's node, as if that had been lost. */
void job_abandon(struct job_process *process, const char *reason);

/* Tell the user something, in order with the job's output. */
void job_say(struct job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Report a failure. The first gives the job its exit status. job_abort() also ends the job. */
void job_fail(struct job *job, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void job_abort(struct job *job, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Serve the job until its last process has ended and every node is clean, and record its end.
 * Frees it and returns ringctl's exit status. */
int job_finish(struct job *job);

/* Create a job, launch its command as placed, and finish it. */
int job_run(struct ring_client *client, struct job_spec *spec, const struct placement *placement);

#endif

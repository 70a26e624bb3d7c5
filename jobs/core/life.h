/* A job's life: what each event means for it, when it is over, and with which status and reason.
 *
 * Each call applies one event, and acts through the host's callbacks; the code has no clock, socket
 * or file of its own. Callbacks finish their work before they return, and never call back in. Time
 * comes in through life_tick() alone, which the host calls before every wait.
 *
 *   a process   starting ── running ── ended (it exits, never starts, or is lost with its site)
 *   a site      open ── stopping (told to, or it gave up) ── closed
 *   the job     running ── stopping (aborted or killed) ── over, once every site is closed
 *
 * The first failure or kill gives the job its outcome, status and reason. */
#ifndef JOBS_CORE_LIFE_H
#define JOBS_CORE_LIFE_H

#include "jobs/core/shape.h"
#include "jobs/core/status.h"
#include "lib/base/error.h"

enum job_kind {
    JOB_RUN,     /* MPI processes, which fail together */
    JOB_EXEC,    /* a command on each node; only the loss of a node ends the others */
    JOB_SCATTER, /* a filter on each node; the others finish, whatever happens to one */
};

enum job_outcome {
    OUTCOME_DONE, /* nothing has gone wrong */
    OUTCOME_FAILED,
    OUTCOME_KILLED,
};

enum {
    LIFE_PATIENCE_MS = 1000, /* with a slow reader of a killed job's output */
    LIFE_CLEAN_UP_MS = 3000, /* after the grace, for a site to report that it is clean */
};

struct life_host {
    void *context;
    /* Tell the user, in order with the job's output. */
    void (*say)(void *context, const char *words);
    /* Have its processes signalled, killed after the grace, and cleaned up after. At most once. */
    void (*stop_site)(void *context, const struct job_site *site, int signal);
    /* Listen to it no more. An agent cleans up by itself then. Once for each site. */
    void (*hang_up)(void *context, const struct job_site *site);
    void (*kill_process)(void *context, const struct job_process *process);
    /* Let its MPI_Comm_spawn return. */
    void (*answer_spawn)(void *context, const struct job_process *process, bool succeeded);
    /* Once for each process, before anything is said of it. `failure` is NULL unless that is
     * news. */
    void (*ended)(void *context, const struct job_process *process, const char *failure);
    /* From now on, output that has no room is to be dropped. At most once. */
    void (*drop_output)(void *context);
};

struct life {
    struct life_host host;
    enum job_kind kind;
    uint64_t number;
    uint64_t grace_ms; /* that a site's processes have between the signal and SIGKILL */
    struct job_shape shape;
    bool elastic; /* its processes may come and go */

    bool stopping;
    bool killed;
    bool was_reading; /* as of the last tick */
    bool drops_output;
    uint64_t give_up_at_ms; /* on the sites that are left. Both are UINT64_MAX until set */
    uint64_t drop_output_at_ms;

    enum job_outcome outcome;
    int status;
    struct error reason; /* unless the outcome is OUTCOME_DONE */
};

void life_init(struct life *life, enum job_kind kind, uint64_t number, uint64_t grace_ms,
               const struct life_host *host);
void life_clear(struct life *life);

/* Stop the sites that have nothing to do, and act on deadlines. `reading` says whether the host
 * listens to the sites, which it does not while output has no room. Returns when the next tick is
 * due if no event comes first, or UINT64_MAX. */
uint64_t life_tick(struct life *life, uint64_t now_ms, bool reading);

bool life_is_over(const struct life *life);

/* Events of the whole job. */

void life_say(const struct life *life, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Something has gone wrong that the job cannot outlive. */
void life_abort(struct life *life, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Someone wants the job ended. The status is that of a death by `signal`; the processes get SIGINT
 * if it is that, and otherwise SIGTERM. SIGPIPE is silent. */
void life_kill(struct life *life, int signal, const char *reason);

/* Ctrl-C. If the job is stopping already, it waits for nothing any more. */
void life_interrupt(struct life *life);

/* Its program has called ringmpi_open(). */
void life_become_elastic(struct life *life);

/* Events of a site. What still runs there is lost, for `reason`. */

const struct job_site *life_add_site(struct life *life, int rank, const char *name);

/* Its agent has given up, and will still report its clean-up. */
void life_site_failed(struct life *life, const struct job_site *site, const char *reason);

/* Nothing more will be, or is to be, heard from it. */
void life_site_closed(struct life *life, const struct job_site *site, const char *reason);

/* Events of a world. */

/* The host is about to start processes at these sites, by rank. Not once the job is stopping. */
const struct job_world *life_add_world(struct life *life, const struct job_site *const *sites,
                                       size_t size);

/* It was added for the MPI_Comm_spawn of `spawner`, which fails if the world does before all its
 * processes have reached MPI_Init. */
void life_world_spawned(struct life *life, const struct job_world *world,
                        const struct job_process *spawner);

void life_set_expendable(struct life *life, const struct job_world *world, bool expendable);

/* Kill its processes, without failing the job. */
void life_cancel(struct life *life, const struct job_world *world);

/* Events of a process that has not ended. */

void life_label(struct life *life, const struct job_process *process, const char *label);
void life_process_started(struct life *life, const struct job_process *process);
void life_process_initialized(struct life *life, const struct job_process *process);
void life_process_finalized(struct life *life, const struct job_process *process);

/* No world could be added for its MPI_Comm_spawn. */
void life_spawn_failed(struct life *life, const struct job_process *process, const char *reason);

/* It has done what ends the job, or only its world if that is expendable or still being spawned.
 * The words begin with a verb. */
void life_process_failed(struct life *life, const struct job_process *process, int status,
                         const char *format, ...) __attribute__((format(printf, 4, 5)));

/* It has called MPI_Abort. */
void life_process_aborted(struct life *life, const struct job_process *process, long code);

/* It has died of `signal`, or if that is 0 exited with `status`. */
void life_process_exited(struct life *life, const struct job_process *process, int status,
                         int signal);

void life_process_never_started(struct life *life, const struct job_process *process, int status,
                                const char *reason);

#endif

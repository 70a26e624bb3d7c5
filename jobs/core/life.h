/* A job's life: what each event means for it, when it is over, and with which status and reason.
 *
 * Each call applies one event, and acts through the host's callbacks; the code has no clock, socket
 * or file of its own. Callbacks finish their work before they return, and never call back in. Time
 * comes in through life_tick() alone, which the host calls before every wait.
 *
 *   a process   starting ── running ── ended (it exits, never starts, or is lost with its site)
 *   a site      open ── stopping (told to, or it gave up) ── closed
 *   the job     running ── stopping (aborted or killed) ── over, once every site is closed
 *   an attempt  running ── perhaps in doubt ── restarting, until the next begins
 *
 * The first failure or kill gives the job its outcome, status and reason. While it has restarts
 * left, a *crash* ends only its attempt, and the sites stay. Any other failure is then in *doubt*,
 * since it may come of a crash that has not been heard of yet.
 *
 * A coordinator that takes over begins from the plan, and is told again of all that has happened at
 * the open sites. So events may come twice, and those of different sites in any order. */
#ifndef JOBS_CORE_LIFE_H
#define JOBS_CORE_LIFE_H

#include "jobs/core/order.h"
#include "jobs/core/shape.h"
#include "lib/base/error.h"

enum job_kind {
    JOB_RUN,     /* MPI processes, which fail together */
    JOB_EXEC,    /* a command on each node; only the loss of a node ends the others */
    JOB_SCATTER, /* a filter on each node; the others finish, whatever happens to one */
};

enum {
    LIFE_NODE_GRACE_MS = 60000,
    LIFE_RESTART_GRACE_MS = 10000, /* the same, for a job that may start again */
    LIFE_RESTARTS_MAX = 1000,
    LIFE_EXIT_TIMEOUT_MS = 10000,
    LIFE_MEMBER_GRACE_MS = 10000, /* the least, for a site whose node is in the ring */
    LIFE_CLEAN_UP_MS = 3000,      /* after a stop's grace, for a site to report that it is clean */
};

struct life_limits {
    uint64_t node_grace_ms;   /* that a site may be out of reach */
    bool node_grace_given;    /* then it holds even for a job that needs no other node */
    uint64_t exit_timeout_ms; /* that the other ranks get once one has failed */
    unsigned restarts;
};

struct life_host {
    void *context;
    /* Tell the user. */
    void (*say)(void *context, const char *words);
    /* Send it life_order(). At most once for each site. */
    void (*stop_site)(void *context, const struct job_site *site);
    void (*kill_process)(void *context, const struct job_process *process);
    /* Once for each process, before anything is said of it. `failure` is NULL unless that is
     * news. */
    void (*ended)(void *context, const struct job_process *process, const char *failure);
    /* Its attempt has ended, and another is to follow. */
    void (*crashed)(void *context, const char *cause);
};

struct life {
    struct life_host host;
    enum job_kind kind;
    uint64_t number;
    struct life_limits limits;
    struct job_shape shape;
    bool elastic;     /* its processes may come and go */
    uint64_t changes; /* counts those to what the plan keeps */

    enum job_outcome outcome;
    int status;
    struct error reason;  /* unless the outcome is OUTCOME_DONE */
    enum job_limit limit; /* that gave it this outcome */
    bool failing;         /* an MPI rank has failed, and the others may never finish */
    bool stopping;
    int signal; /* that its processes get then, and their time until SIGKILL */
    uint64_t grace_ms;

    unsigned attempt;     /* from 1 */
    size_t first_world;   /* of that; all before it have ended */
    struct table carried; /* while it restarts: for each rank of the next, the site that it had */
    bool has_run;         /* the last is over, so that its sites may go */
    int doubted_status;   /* of a failure that is in doubt; or 0 */
    struct error doubted_reason;

    uint64_t ticked_ms;   /* or 0 before the first tick */
    uint64_t failing_ms;  /* how long it has been so */
    uint64_t stopping_ms; /* the same, while the ring had a quorum */
    uint64_t restarting_ms;
};

void life_init(struct life *life, enum job_kind kind, uint64_t number, struct life_limits limits,
               const struct life_host *host);
void life_clear(struct life *life);

/* Stop the sites that have nothing to do, and act on deadlines. `quorate` says whether the ring has
 * just been seen to work. Returns when the next tick is due if no event comes first, or
 * UINT64_MAX. */
uint64_t life_tick(struct life *life, uint64_t now_ms, bool quorate);

bool life_is_over(const struct life *life);

/* Whether every site that is not closed is reached. */
bool life_is_whole(const struct life *life);

/* Whether a site has been out of reach for long enough to mention. */
bool life_awaits(const struct job_site *site);

/* Whether the job needs only one node, and so waits for that however long it takes. */
bool life_waits_for_ever(const struct life *life);

/* A new order with its outcome; and one for a site that is stopping. */
json_t *life_ending(const struct life *life);
json_t *life_order(const struct life *life);

/* Events of the whole job. */

void life_say(const struct life *life, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Something has gone wrong that the job cannot outlive. */
void life_abort(struct life *life, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* An order to end the job has come, from a person or by way of a site. */
void life_obey(struct life *life, const json_t *order);

/* Its program has called ringmpi_open(). */
void life_become_elastic(struct life *life);

/* Attempts. */

/* Whether a crash would now be followed by another. */
bool life_may_restart(const struct life *life);

static inline bool life_is_restarting(const struct life *life)
{
    return life->carried.count > 0 && !life->stopping;
}

static inline bool life_is_in_doubt(const struct life *life)
{
    return life->doubted_status != 0 && !life->stopping;
}

/* Whether any of its processes has yet to end. */
bool life_has_processes(const struct life *life);

/* A process's number among those of this attempt, which is what users are shown. */
uint32_t life_index_of(const struct life *life, const struct job_process *process);

/* As life_abort(), unless the job may restart. */
void life_crash(struct life *life, int status, const char *reason);

/* Every site has been heard from since the failure that is in doubt, so that stands. */
void life_end_doubt(struct life *life);

/* Whether a job that may restart has run to its end, and so lets its sites go. */
void life_set_has_run(struct life *life, bool has_run);

/* Once it restarts and has no processes. The world that is added next is the attempt's first. */
void life_begin_attempt(struct life *life);

/* Events of a site. What still runs there when it closes, or gives up, is lost. */

const struct job_site *life_add_site(struct life *life, const char *id, int rank, const char *name);

void life_site_reach(struct life *life, const struct job_site *site, enum site_reach reach);

void life_set_has_member(struct life *life, const struct job_site *site, bool has_member);

/* Its agent is stopping by this order, and will still report its clean-up. */
void life_site_stopping(struct life *life, const struct job_site *site, const json_t *order);

/* That report has come. */
void life_site_clean(struct life *life, const struct job_site *site, uint64_t output_bytes);

/* It never will. */
void life_site_lost(struct life *life, const struct job_site *site, const char *reason);

/* Events of a world. */

/* The host is about to start processes at these sites, by rank. Not once the job is stopping. */
const struct job_world *life_add_world(struct life *life, const struct job_site *const *sites,
                                       size_t size);

/* It was added for the MPI_Comm_spawn of `spawner`, which fails if the world does before all its
 * processes have reached MPI_Init. Either way, the world then has no spawner any more. */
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

/* It runs an MPI program that cannot find the job. That fails it, unless another one does. */
void life_process_is_alone(struct life *life, const struct job_process *process);

/* It has done what ends the job, or only its world if that is expendable or still being spawned.
 * The words begin with a verb. */
void life_process_failed(struct life *life, const struct job_process *process, int status,
                         const char *format, ...) __attribute__((format(printf, 4, 5)));

/* It has called MPI_Abort. */
void life_process_aborted(struct life *life, const struct job_process *process, long code);

/* Its time is up, and so is the job's, however it goes on to end. */
void life_process_overtime(struct life *life, const struct job_process *process, uint64_t time_ms);

/* It has been killed for taking more memory than this. */
void life_process_outgrew(struct life *life, const struct job_process *process,
                          uint64_t memory_bytes);

/* Its agent has killed it, having been out of the ring for the grace. */
void life_process_stranded(struct life *life, const struct job_process *process);

/* It has died of `signal`, or if that is 0 exited with `status`. */
void life_process_exited(struct life *life, const struct job_process *process, int status,
                         int signal);

void life_process_never_started(struct life *life, const struct job_process *process, int status,
                                const char *reason);

#endif

/* One job's processes on this node: setting up for them, starting, signalling and ending them. */
#ifndef JOBS_AGENT_SITE_H
#define JOBS_AGENT_SITE_H

#include "jobs/agent/input.h"
#include "jobs/agent/limits.h"
#include "jobs/agent/pmix.h"
#include "jobs/agent/vault.h"
#include "jobs/agent/workdir.h"
#include "jobs/files/intake.h"

enum {
    /* From the end of the last process, for what they have started to close their output. */
    SITE_LINGER_MS = 5000,
    SITE_STOPPED_LINGER_MS = 500, /* the same, if the job was cut short */
};

struct site {
    sd_event *loop;
    const struct bytes *node; /* the daemon's fields: site, state, socket, slots, env... */
    struct account *account;
    struct readers *readers;

    struct bytes setup;
    bool supplied;
    struct intake intake;
    uint64_t copied_bytes; /* once it has cleaned up */
    struct workdir workdir;
    bool in_namesake; /* of the caller's directory */
    bool is_told;     /* the user is, of that, by the supplier */
    struct input input;
    struct pmix pmix;
    struct limits limits;
    struct vault vault;
    int cgroup;            /* as for launch_process() */
    struct bytes segments; /* fields "shm": MPICH's shared memory, which a crash leaves behind */

    LIST_HEAD(, process) processes;
    bool waits;  /* their output, for the holder */
    bool paused; /* by the holder's Ctrl-Z */
    bool cut_short;
    uint64_t kill_ms;  /* these are UINT64_MAX until they are set */
    uint64_t death_ms; /* of the first process of this attempt to end badly */
    uint64_t linger_ms;
};

/* Also sets the account's hooks, but for `send`, whose context is then the site too. */
void site_open(struct site *site, sd_event *loop, const struct bytes *node, struct account *account,
               struct readers *readers);

/* Take AGENT_SETUP, the copies, or AGENT_SUPPLIED. Returns 0, or -1 with an error. */
int site_supply(struct site *site, struct wire *wire, const struct frame *frame,
                struct error *error);

/* For a site that supplies itself: take the fields of AGENT_SETUP; and then enter its directory,
 * once its intake has the copies, or before each task of a batch. They return as that does. */
int site_set_up(struct site *site, const struct bytes *fields, struct error *error);
int site_enter(struct site *site, struct error *error);
int site_begin_task(struct site *site, const struct supply *supply, uint64_t batch,
                    struct error *error);

/* Add the fields of AGENT_SUPPLY. */
void site_describe_supply(const struct site *site, struct bytes *fields);

/* The process of this number, which may be AGENT_ANY_PROCESS, unless it has ended; or NULL. */
struct process *site_find(const struct site *site, uint32_t number);

void site_signal(const struct site *site, int signal);
void site_pause(struct site *site, bool paused);
void site_collect_children(struct site *site);

/* Do what is due, and finally clean up. `waits` is whether output should. Returns when to call
 * again at the latest. */
uint64_t site_step(struct site *site, uint64_t now_ms, bool waits);

#endif

/* A process of the job, from its start until it has ended and its output streams have closed. What
 * it writes goes to the log, and its PMI requests to the account. */
#ifndef JOBS_AGENT_PROCESS_H
#define JOBS_AGENT_PROCESS_H

#include "jobs/agent/account.h"
#include "jobs/agent/launch.h"
#include "jobs/agent/readers.h"

struct process {
    LIST_ENTRY(process) link;
    struct account *account;
    struct readers *readers;
    uint32_t number;
    uint32_t index;                           /* what the log calls it: its number in its attempt */
    pid_t pid;                                /* 0 once it has ended */
    sd_event_source *sources[LAUNCH_STREAMS]; /* own the descriptors that are open */
    struct bytes request;                     /* unfinished */
    unsigned place;                           /* no other running process of the site has it */
    uint64_t started_ms;
    uint64_t look_ms; /* for an MPI program that runs alone; UINT64_MAX once PMI has been heard */

    enum job_limit limit; /* the first that it has met */
    uint64_t kill_ms;     /* the end of that limit's grace, while that lasts; or 0 */
    bool exited;          /* its end may wait for that */
    int wait_status;
};

/* Takes over all the descriptors but standard input's. */
struct process *process_create(sd_event *loop, struct account *account, struct readers *readers,
                               uint32_t number, const struct launched *child);

/* Relay what its streams hold now, and free it. */
void process_destroy(struct process *process);

void process_write_pmi(struct process *process, const char *line);

/* Make a PMI request in its name. Returns the request's number. */
uint64_t process_ask(struct process *process, const struct bytes *request);

/* Returns when to call again. */
uint64_t process_step(struct process *process, uint64_t now_ms);

/* Obey an AGENT_RESIZE, if it has a terminal. */
void process_resize(const struct process *process, uint64_t size);

/* Answer an AGENT_READ. */
void process_read_file(const struct process *process, const char *path, struct wire *wire);

/* Stop or resume relaying what it writes. A new process is relayed. */
void process_pause(struct process *process, bool paused);

/* Relay its last words, and account for its exit. What it has started may still write. */
void process_ended(struct process *process);

bool process_is_silent(const struct process *process);

#endif

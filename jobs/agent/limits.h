/* The limits on each of a site's processes: the set-up's fields time_ms and memory, and the
 * grace_ms of AGENT_START. They end only the process that meets them, with what it has started, and
 * need no daemon or coordinator. */
#ifndef JOBS_AGENT_LIMITS_H
#define JOBS_AGENT_LIMITS_H

#include "jobs/agent/process.h"

struct limits {
    const char *site;
    uint64_t time_ms; /* either is 0 for none */
    uint64_t memory_bytes;
    bool by_cgroup;    /* each process has one, which limits its memory */
    uint64_t look_ms;  /* of the next look at their memory, otherwise */
    bool is_one_clock; /* the time counts from the site's first process, through all attempts */
    uint64_t begun_ms;

    uint64_t grace_ms; /* for which the processes may go on without their warden; or 0 for ever */
    uint64_t heard_ms; /* on the clock that counts sleep too */
    bool is_alone;     /* no other node could start them again */
};

/* `has_cgroup` is whether the site does. Returns whether the limit on memory is the weaker one. */
bool limits_open(struct limits *limits, const struct bytes *setup, const char *site,
                 bool has_cgroup);

/* Take a WARDEN_PRESENT. */
void limits_hear_warden(struct limits *limits, bool is_alone);

/* launch_process(), into the site's `cgroup` or one of its own. */
int limits_launch(struct limits *limits, uint32_t number, const struct bytes *fields,
                  const char *copied, int cgroup, struct launched *out, struct error *error);

/* Act on a list of processes. Returns when to call again. */
uint64_t limits_step(struct limits *limits, struct process *first, uint64_t now_ms);

/* Its time is up, unless it has met a limit already: send SIGTERM, and begin its grace. */
void limits_expire(const struct limits *limits, struct process *process, uint64_t now_ms);

/* It has exited. Returns whether that is its end; or else what it has started is still within the
 * grace, and this is to be asked again after each step. */
bool limits_release(const struct limits *limits, struct process *process);

#endif

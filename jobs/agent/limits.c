/* The limits on each of a site's processes. */
#include "jobs/agent/limits.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/cgroup.h"
#include "jobs/agent/leftovers.h"
#include "jobs/agent/resident.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    LOOK_MS = 100, /* at memory, and at what an exited process has left in its group */
    WAKE_MS = 250, /* at whether the machine has slept through the grace */
};

bool limits_open(struct limits *limits, const struct bytes *setup, const char *site,
                 bool has_cgroup)
{
    *limits = (struct limits){ .site = site,
                               .time_ms = fields_number(setup, "time_ms"),
                               .memory_bytes = fields_number(setup, "memory"),
                               .is_one_clock = fields_number(setup, "restarts") > 0 };
    limits->by_cgroup = limits->memory_bytes != 0 && has_cgroup && cgroup_control_memory(site);
    return limits->memory_bytes != 0 && !limits->by_cgroup;
}

void limits_hear_warden(struct limits *limits, bool is_alone)
{
    limits->heard_ms = clock_boot_ms();
    limits->is_alone = is_alone;
}

int limits_launch(struct limits *limits, uint32_t number, const struct bytes *fields,
                  const char *copied, int cgroup, struct launched *out, struct error *error)
{
    limits->begun_ms = limits->begun_ms != 0 ? limits->begun_ms : clock_now_ms();
    limits->grace_ms = fields_number(fields, "grace_ms");
    limits->heard_ms = clock_boot_ms();
    if (!limits->by_cgroup)
        return launch_process(fields, copied, cgroup, out, error);
    cgroup = cgroup_make_limited(limits->site, number, limits->memory_bytes);
    if (cgroup < 0) {
        error_set(error, "cannot make a cgroup for --mem: %s; see the limits on ringd's unit",
                  strerror(errno));
        return JOBS_STATUS_CANNOT_RUN;
    }
    int status = launch_process(fields, copied, cgroup, out, error);
    close(cgroup);
    if (status != 0)
        cgroup_release_limited(limits->site, number);
    return status;
}

/* An agent that was held up may find the deadline before the exit. */
static bool has_exited(const struct process *process)
{
    siginfo_t child = { 0 };
    return waitid(P_PID, (id_t)process->pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           child.si_pid != 0;
}

void limits_expire(const struct limits *limits, struct process *process, uint64_t now_ms)
{
    if (process->pid == 0 || process->limit != LIMIT_NONE || has_exited(process))
        return;
    process->limit = LIMIT_TIME;
    process->kill_ms = now_ms + ORDER_TIME_GRACE_MS;
    kill(-process->pid, SIGTERM);
    kill(-process->pid, SIGCONT);
    account_met_limit(process->account, process->number, LIMIT_TIME, limits->time_ms);
}

static uint64_t step_time(const struct limits *limits, struct process *process, uint64_t now_ms)
{
    uint64_t end_ms =
        (limits->is_one_clock ? limits->begun_ms : process->started_ms) + limits->time_ms;
    if (now_ms >= end_ms)
        limits_expire(limits, process, now_ms);
    if (process->kill_ms != 0 && now_ms >= process->kill_ms) {
        kill(-process->pid, SIGKILL);
        process->kill_ms = 0;
    }
    if (process->kill_ms != 0)
        return process->exited ? MIN(process->kill_ms, now_ms + LOOK_MS) : process->kill_ms;
    return now_ms < end_ms ? end_ms : UINT64_MAX;
}

static void note_excess(const struct limits *limits, struct process *process)
{
    if (process->limit != LIMIT_NONE)
        return;
    process->limit = LIMIT_MEMORY;
    account_met_limit(process->account, process->number, LIMIT_MEMORY, limits->memory_bytes);
}

/* The ring may by now have started the processes again elsewhere. */
static uint64_t step_grace(struct limits *limits, struct process *first, uint64_t now_ms)
{
    if (limits->grace_ms == 0 || limits->is_alone)
        return UINT64_MAX;
    uint64_t silent_ms = clock_boot_ms() - limits->heard_ms;
    if (silent_ms < limits->grace_ms)
        return now_ms + MIN(limits->grace_ms - silent_ms, (uint64_t)WAKE_MS);
    for (struct process *process = first; process != NULL; process = LIST_NEXT(process, link)) {
        if (process->pid == 0 || process->limit != LIMIT_NONE || has_exited(process))
            continue;
        process->limit = LIMIT_GRACE;
        account_met_limit(process->account, process->number, LIMIT_GRACE, limits->grace_ms);
        kill(-process->pid, SIGKILL);
    }
    leftovers_kill_marked(limits->site);
    limits->grace_ms = 0;
    return UINT64_MAX;
}

uint64_t limits_step(struct limits *limits, struct process *first, uint64_t now_ms)
{
    bool polls = limits->memory_bytes != 0 && !limits->by_cgroup;
    bool looks = polls && now_ms >= limits->look_ms;
    if (looks)
        limits->look_ms = now_ms + LOOK_MS;
    uint64_t due_ms = step_grace(limits, first, now_ms);
    for (struct process *process = first; process != NULL; process = LIST_NEXT(process, link)) {
        if (process->pid == 0)
            continue;
        if (looks && resident_kill_if_over(process->pid, limits->memory_bytes, now_ms))
            note_excess(limits, process);
        uint64_t next_ms = limits->time_ms != 0 ? step_time(limits, process, now_ms) : UINT64_MAX;
        due_ms = MIN(due_ms, polls ? MIN(next_ms, limits->look_ms) : next_ms);
    }
    return due_ms;
}

/* A script dies of SIGTERM at once, while the program that it runs may be saving its work. */
bool limits_release(const struct limits *limits, struct process *process)
{
    if (process->kill_ms != 0 && kill(-process->pid, 0) == 0)
        return false;
    if (limits->by_cgroup && cgroup_release_limited(limits->site, process->number))
        note_excess(limits, process);
    return true;
}

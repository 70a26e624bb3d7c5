/* Starting one of a job's processes. */
#ifndef JOBS_AGENT_LAUNCH_H
#define JOBS_AGENT_LAUNCH_H

#include <limits.h>
#include <sys/types.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* A process's descriptors, by the numbers that it sees. */
enum {
    LAUNCH_STDIN,
    LAUNCH_STDOUT,
    LAUNCH_STDERR,
    LAUNCH_PMI,
    LAUNCH_STREAMS,
};

struct launched {
    pid_t pid;               /* also of its session and process group */
    int fds[LAUNCH_STREAMS]; /* the agent's ends, non-blocking; -1 for those it was not given */
};

/* Prepare the agent to own a job, and to adopt its orphans. */
void launch_prepare(void);

/* Start what the fields of an AGENT_START frame describe; `copied` is the copied program or NULL,
 * and `cgroup` the "cgroup.procs" that it is to join, or -1.
 * Returns 0, or with an error the status that a shell would give: 127 if the program is missing,
 * and otherwise 126. */
int launch_process(const struct bytes *fields, const char *copied, int cgroup, struct launched *out,
                   struct error *error);

/* Give the terminal of a process a size, as AGENT_RESIZE has it. */
void launch_resize(int terminal, uint64_t size);

#endif

/* Ending all that descend from the agent. They are stopped before any is killed, since each death
 * would make room for a survivor's fork. */
#include "jobs/agent/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

enum {
    PID_LIMIT = 1 << 22,  /* the kernel's */
    STOP_PASSES_MAX = 64, /* against a descendant that forks and may not be signalled */
};

struct family {
    pid_t agent;
    bool *known; /* by process id */
};

/* Or 0 if the process has gone. Its name, in parentheses, may hold any character. */
static pid_t parent_of(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *end = strrchr(text, ')');
    size_t skipped = strlen(") S ");
    return end && strlen(end) > skipped ? (pid_t)strtol(end + skipped, NULL, 10) : 0;
}

/* Returns whether the process counts. */
typedef bool family_action(struct family *family, pid_t pid, pid_t parent);

/* Act on the children of the agent and of the known processes. Returns whether any counted. */
static bool visit(struct family *family, family_action *act)
{
    bool counted = false;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
        uint64_t pid;
        if (!text_to_number(entry->d_name, 2, PID_LIMIT - 1, &pid))
            continue;
        pid_t parent = parent_of((pid_t)pid);
        if (parent == family->agent || family->known[parent])
            counted |= act(family, (pid_t)pid, parent);
    }
    if (processes != NULL)
        closedir(processes);
    return counted;
}

static bool stop_new(struct family *family, pid_t pid, pid_t parent)
{
    (void)parent;
    if (family->known[pid])
        return false;
    family->known[pid] = true;
    return kill(pid, SIGSTOP) == 0;
}

static bool kill_one(struct family *family, pid_t pid, pid_t parent)
{
    return kill(pid, SIGKILL) == 0 && parent == family->agent;
}

/* Returns whether a child will now end. */
static bool stop_and_kill(void)
{
    struct family family = { getpid(), must(calloc(PID_LIMIT, sizeof(bool))) };
    for (unsigned pass = 0; pass < STOP_PASSES_MAX && visit(&family, stop_new); pass++)
        continue;
    bool killed = visit(&family, kill_one);
    free(family.known);
    return killed;
}

void descendants_kill(void)
{
    /* Each death hands the agent the next generation. */
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended == 0 && (!stop_and_kill() || wait(NULL) < 0))
            break;
    }
}

/* The weaker limit on memory. */
#include "jobs/agent/resident.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/agent/family.h"
#include "lib/base/file.h"
#include "lib/base/util.h"

enum {
    FAMILY_MAX = 4096, /* that are counted for one process; and of the agent's orphans */
};

/* The agent's children that lead no session. */
static struct {
    uint64_t listed_ms;
    size_t count;
    pid_t pids[FAMILY_MAX];
    pid_t sessions[FAMILY_MAX];
} orphans;

static void list_orphans(uint64_t now_ms)
{
    size_t children = family_add_children(orphans.pids, 0, FAMILY_MAX, getpid());
    orphans.listed_ms = now_ms;
    orphans.count = 0;
    for (size_t i = 0; i < children; i++) {
        pid_t pid = orphans.pids[i], session = getsid(pid);
        orphans.pids[orphans.count] = pid;
        orphans.sessions[orphans.count] = session;
        orphans.count += session != pid;
    }
}

static size_t list_family(pid_t leader, uint64_t now_ms, pid_t family[FAMILY_MAX])
{
    if (orphans.listed_ms != now_ms)
        list_orphans(now_ms);
    size_t count = 0;
    family[count++] = leader;
    for (size_t i = 0; i < orphans.count && count < FAMILY_MAX; i++) {
        if (orphans.sessions[i] == leader)
            family[count++] = orphans.pids[i];
    }
    return family_add_descendants(family, count, FAMILY_MAX);
}

static char *read_of(pid_t pid, const char *name)
{
    char path[64];
    size_t size;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return file_read(path, 4 * KIB, &size, NULL);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text != NULL ? strstr(text, label) : NULL;
    return found != NULL ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Quick, but a shared page counts in full for each process. */
static uint64_t rough_bytes(pid_t pid)
{
    char *text = read_of(pid, "statm");
    uint64_t pages = number_after(text, " ");
    free(text);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Its share of each page, but for those of files on disk, which the kernel can take back. */
static uint64_t fair_bytes(pid_t pid)
{
    char *text = read_of(pid, "smaps_rollup");
    uint64_t bytes = text != NULL
                         ? (number_after(text, "\nPss:") - number_after(text, "\nPss_File:")) * KIB
                         : rough_bytes(pid);
    free(text);
    return bytes;
}

static uint64_t sum(const pid_t *family, size_t count, uint64_t (*bytes_of)(pid_t pid))
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += bytes_of(family[i]);
    return bytes;
}

bool resident_kill_if_over(pid_t leader, uint64_t limit_bytes, uint64_t now_ms)
{
    pid_t family[FAMILY_MAX];
    size_t count = list_family(leader, now_ms, family);
    if (sum(family, count, rough_bytes) <= limit_bytes ||
        sum(family, count, fair_bytes) <= limit_bytes)
        return false;
    kill(-leader, SIGKILL);
    for (size_t i = 0; i < count; i++)
        kill(family[i], SIGKILL);
    return true;
}

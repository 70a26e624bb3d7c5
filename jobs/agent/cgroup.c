/* A site's cgroup, and its processes'. */
#include "jobs/agent/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* The units' DelegateSubgroup. A cgroup that has processes cannot pass on a controller. */
#define DAEMON_SUBGROUP "/daemon"

enum {
    PASSES_MAX = 200,
    PASS_US = 10000,
    DEPTH_MAX = 8,
};

struct path {
    char text[PATH_MAX];
};

/* The one that is the daemon's to divide, or "". */
static const char *delegated(void)
{
    static struct path path;
    char *own;
    if (path.text[0] != '\0' || getenv("RINGD_OWNS_CGROUP") == NULL ||
        sd_pid_get_cgroup(0, &own) < 0)
        return path.text;
    char *last = strrchr(own, '/');
    if (last != NULL && strcmp(last, DAEMON_SUBGROUP) == 0)
        *last = '\0';
    bool hybrid = access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0;
    text_append(path.text, PATH_MAX, "/sys/fs/cgroup%s%s", hybrid ? "/unified" : "", own);
    free(own);
    return path.text;
}

static struct path path_of_site(const char *site)
{
    struct path path = { "" };
    text_append(path.text, PATH_MAX, "%s/job-%s", delegated(), site);
    return path;
}

static struct path path_of_process(const char *site, uint32_t process)
{
    struct path path = path_of_site(site);
    text_append(path.text, PATH_MAX, "/%" PRIu32, process);
    return path;
}

static struct path path_of_control(const char *cgroup, const char *name)
{
    struct path path = { "" };
    text_append(path.text, PATH_MAX, "%s/%s", cgroup, name);
    return path;
}

static int open_control(const char *cgroup, const char *name)
{
    return open(path_of_control(cgroup, name).text, O_WRONLY | O_CLOEXEC);
}

static bool set_control(const char *cgroup, const char *name, const char *value)
{
    int fd = open_control(cgroup, name);
    if (fd < 0)
        return false;
    bool written = write(fd, value, strlen(value)) > 0;
    close(fd);
    return written;
}

int cgroup_make(const char *site)
{
    struct path path = path_of_site(site);
    return delegated()[0] != '\0' && mkdir(path.text, 0755) == 0
               ? open_control(path.text, "cgroup.procs")
               : -1;
}

static int remove_directory(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status;
    (void)at;
    return kind == FTW_DP && rmdir(path) != 0 && errno == EBUSY;
}

void cgroup_remove(const char *site)
{
    struct path path = path_of_site(site);
    if (delegated()[0] == '\0' || rmdir(path.text) == 0 || errno != EBUSY ||
        !set_control(path.text, "cgroup.kill", "1"))
        return;
    for (int pass = 0; pass < PASSES_MAX &&
                       nftw(path.text, remove_directory, DEPTH_MAX, FTW_DEPTH | FTW_PHYS) > 0;
         pass++)
        usleep(PASS_US);
}

bool cgroup_control_memory(const char *site)
{
    return set_control(delegated(), "cgroup.subtree_control", "+memory") &&
           set_control(path_of_site(site).text, "cgroup.subtree_control", "+memory");
}

int cgroup_make_limited(const char *site, uint32_t process, uint64_t memory_bytes)
{
    struct path path = path_of_process(site, process);
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%" PRIu64, memory_bytes);
    if (mkdir(path.text, 0755) != 0 || !set_control(path.text, "memory.max", bytes) ||
        !set_control(path.text, "memory.oom.group", "1"))
        return -1;
    set_control(path.text, "memory.swap.max", "0"); /* absent where swap is not counted */
    return open_control(path.text, "cgroup.procs");
}

/* "oom_kill" alone also counts those that the whole machine's shortage has ended. */
bool cgroup_release_limited(const char *site, uint32_t process)
{
    struct path path = path_of_process(site, process);
    size_t size;
    char *events = file_read(path_of_control(path.text, "memory.events").text, KIB, &size, NULL);
    bool ended = events != NULL && strstr(events, "\noom 0\n") == NULL &&
                 strstr(events, "\noom_kill 0\n") == NULL;
    free(events);
    rmdir(path.text);
    return ended;
}

/* What remains of a site if its agent is killed. */
#include "jobs/agent/leftovers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include "jobs/protocol/roster.h"
#include "lib/base/text.h"

enum {
    PASSES_MAX = 200,
    PASS_US = 10000,
    DEPTH_MAX = 8,
};

/* Returns whether the site is to have one. */
static bool cgroup_path(const char *site, char path[PATH_MAX])
{
    char *own;
    if (getenv("RINGD_OWNS_CGROUP") == NULL || sd_pid_get_cgroup(0, &own) < 0)
        return false;
    bool hybrid = access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0;
    snprintf(path, PATH_MAX, "/sys/fs/cgroup%s%s/job-%s", hybrid ? "/unified" : "", own, site);
    free(own);
    return true;
}

static int open_control(const char *cgroup, const char *name)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/%s", cgroup, name);
    return open(path, O_WRONLY | O_CLOEXEC);
}

int leftovers_make_cgroup(const char *site)
{
    char path[PATH_MAX];
    return cgroup_path(site, path) && mkdir(path, 0755) == 0 ? open_control(path, "cgroup.procs")
                                                             : -1;
}

static int remove_directory(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status;
    (void)at;
    return kind == FTW_DP && rmdir(path) != 0 && errno == EBUSY;
}

void leftovers_remove_cgroup(const char *site)
{
    char path[PATH_MAX];
    if (!cgroup_path(site, path) || rmdir(path) == 0 || errno != EBUSY)
        return;
    int fd = open_control(path, "cgroup.kill");
    if (fd < 0)
        return;
    bool killed = write(fd, "1", 1) == 1;
    close(fd);
    for (int pass = 0; killed && pass < PASSES_MAX &&
                       nftw(path, remove_directory, DEPTH_MAX, FTW_DEPTH | FTW_PHYS) > 0;
         pass++)
        usleep(PASS_US);
}

static bool has_variable(const char *pid, const char *wanted)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%s/environ", pid);
    FILE *in = fopen(path, "re");
    if (in == NULL)
        return false;
    char *variable = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&variable, &capacity, '\0', in) > 0)
        found = strcmp(variable, wanted) == 0;
    free(variable);
    fclose(in);
    return found;
}

/* Returns whether there were any. */
static bool kill_all_with(const char *variable)
{
    bool any = false;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
        uint64_t pid;
        if (text_to_number(entry->d_name, 2, INT_MAX, &pid) &&
            has_variable(entry->d_name, variable))
            any |= kill((pid_t)pid, SIGKILL) == 0;
    }
    if (processes != NULL)
        closedir(processes);
    return any;
}

void leftovers_kill_marked(const char *site)
{
    char variable[128];
    snprintf(variable, sizeof variable, ROSTER_ENV_SITE "=%s", site);
    for (int pass = 0; pass < PASSES_MAX && kill_all_with(variable); pass++)
        usleep(PASS_US);
}

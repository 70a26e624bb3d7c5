/* What remains of a site if its agent is killed. */
#include "jobs/agent/leftovers.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/protocol/roster.h"
#include "lib/base/text.h"

enum {
    PASSES_MAX = 200,
    PASS_US = 10000,
};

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

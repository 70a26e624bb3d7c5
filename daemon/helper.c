/* Starting one of ringd's helper programs. */
#include "daemon/helper.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/paths.h"
#include "lib/base/util.h"

void helper_set(struct helper *helper, const char *format, ...)
{
    assert(helper->variable_count < HELPER_VARIABLES_MAX);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&helper->variables[helper->variable_count++], format, arguments) < 0)
        abort();
    va_end(arguments);
}

static bool is_inherited(const struct helper *helper, const char *variable)
{
    static const char *const withheld[] = {
        "RING_TOKEN=", "RING_MPI_ADDRESS=", "NOTIFY_SOCKET=", "WATCHDOG_", "LISTEN_", "PMI_",
        "PMIX_",
    };
    for (size_t i = 0; i < COUNT_OF(withheld); i++) {
        if (strncmp(variable, withheld[i], strlen(withheld[i])) == 0)
            return false;
    }
    for (size_t i = 0; i < helper->variable_count; i++) {
        if (strncmp(variable, helper->variables[i], strcspn(helper->variables[i], "=") + 1) == 0)
            return false;
    }
    return true;
}

static char **make_environment(const struct helper *helper)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **environment = must(calloc(count + helper->variable_count + 1, sizeof(char *)));
    memcpy(environment, helper->variables, helper->variable_count * sizeof(char *));
    size_t used = helper->variable_count;
    for (size_t i = 0; i < count; i++) {
        if (is_inherited(helper, environ[i]))
            environment[used++] = environ[i];
    }
    return environment;
}

static bool is_passed(const struct helper *helper, int fd)
{
    for (int i = 0; i < helper->fd_count; i++) {
        if (helper->fds[i] == fd)
            return true;
    }
    return false;
}

/* By way of other numbers, since one's present number may be another's new one. Those are low, for
 * the daemon may be at its limit. Returns whether every step could be planned. */
static bool arrange_descriptors(const struct helper *helper, posix_spawn_file_actions_t *actions)
{
    int first = STDERR_FILENO + 1, end = first + helper->fd_count;
    int stops[HELPER_FDS_MAX];
    int failure = 0;
    for (int i = 0, next = end; i < helper->fd_count; i++) {
        while (is_passed(helper, next))
            next++;
        stops[i] = next++;
        failure |= posix_spawn_file_actions_adddup2(actions, helper->fds[i], stops[i]);
    }
    for (int i = 0; i < helper->fd_count; i++)
        failure |= posix_spawn_file_actions_adddup2(actions, stops[i], first + i);
    failure |= posix_spawn_file_actions_addclosefrom_np(actions, end);
    failure |= posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    if (helper->outlives)
        failure |= posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
    return failure == 0;
}

pid_t helper_run(struct helper *helper, struct error *error)
{
    char path[PATH_MAX];
    paths_helper(path, helper->name);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool arranged = arrange_descriptors(helper, &actions);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (!helper->keep_signals_blocked) {
        sigset_t signals;
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (helper->outlives ? POSIX_SPAWN_SETSID : 0));
    }

    char **environment = make_environment(helper);
    char *arguments[] = { path, (char *)helper->arguments[0], (char *)helper->arguments[1], NULL };
    pid_t pid = 0;
    int failure =
        arranged ? posix_spawn(&pid, path, &actions, &attributes, arguments, environment) : EMFILE;
    free(environment);
    while (helper->variable_count > 0)
        free(helper->variables[--helper->variable_count]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure == 0)
        return pid;
    const char *shortage = shortage_note(failure);
    if (shortage)
        error_set(error, "cannot start %s: %s", helper->name, shortage);
    else
        error_set(error, "cannot start %s: %s; install ringd again if it is missing", path,
                  strerror(failure));
    return 0;
}

/* Starting one of ringd's helper programs. */
#include "daemon/helper.h"

#include <assert.h>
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

/* By way of numbers above all of them, since one's present number may be another's new one. */
static void arrange_descriptors(const struct helper *helper, posix_spawn_file_actions_t *actions)
{
    int first = STDERR_FILENO + 1;
    int above = first + helper->fd_count;
    for (int i = 0; i < helper->fd_count; i++)
        above = MAX(above, helper->fds[i] + 1);
    for (int i = 0; i < helper->fd_count; i++)
        posix_spawn_file_actions_adddup2(actions, helper->fds[i], above + i);
    for (int i = 0; i < helper->fd_count; i++)
        posix_spawn_file_actions_adddup2(actions, above + i, first + i);
    posix_spawn_file_actions_addclosefrom_np(actions, first + helper->fd_count);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

pid_t helper_run(struct helper *helper, struct error *error)
{
    char path[PATH_MAX];
    paths_helper(path, helper->name);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    arrange_descriptors(helper, &actions);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (!helper->keep_signals_blocked) {
        sigset_t signals;
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    }

    char **environment = make_environment(helper);
    char *arguments[] = { path, (char *)helper->argument, NULL };
    pid_t pid = 0;
    int failure = posix_spawn(&pid, path, &actions, &attributes, arguments, environment);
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

/* The caller's variables that go to a job. */
#include "ctl/job/variables.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/options.h"
#include "jobs/protocol/roster.h"
#include "lib/base/alloc.h"
#include "lib/base/error.h"

/* These three are patterns for fnmatch(), with FNM_EXTMATCH. */
#define OF_THIS_LOGIN                                                                              \
    "@(_|PWD|OLDPWD|SHLVL|HOME|USER|LOGNAME|MAIL|HOST|HOSTNAME|SUDO_*|SSH_*|GPG_*|KRB5CCNAME|"     \
    "DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|WINDOWID|TMUX|TMUX_PANE|STY|DBUS_*|XDG_RUNTIME_DIR|"       \
    "XDG_SEAT|XDG_SESSION_*|XDG_VTNR|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|LISTEN_@(FDS|PID)" \
    "|"                                                                                            \
    "RING_@(SOCKET|NODE|RANK|JOB|JOB_NAME|AGENT|SITE|MPI_ADDRESS)|PMI_*|PMIX_!(MCA_*)|MPI_LOCAL*|" \
    "OMPI_COMM_WORLD_*|OMPI_PARENT_PORT)"

/* What an agent sets for its own node, if the caller is in a job itself. */
#define OF_THIS_NODE \
    "@(FI_TCP_@(IFACE|PORT_*)|OMPI_MCA_@(btl_tcp_@(if_include|port_*)|*_backing_directory))"

#define OFTEN_MISSED                                                                     \
    "@(OMP_*|MKL_*|OPENBLAS_*|CUDA_VISIBLE_DEVICES|CONDA_PREFIX|VIRTUAL_ENV|PYTHONPATH|" \
    "LD_LIBRARY_PATH|OMPI_MCA_*|MPIR_CVAR_*|MPICH_*)"

static bool matches(const char *pattern, const char *variable)
{
    char *name = must(strndup(variable, strcspn(variable, "=")));
    bool result = strchr(variable, '=') != NULL && fnmatch(pattern, name, FNM_EXTMATCH) == 0;
    free(name);
    return result;
}

static void add_matching(struct bytes *fields, const char *pattern)
{
    for (char **variable = environ; *variable != NULL; variable++) {
        if (matches(pattern, *variable) && !matches(OF_THIS_LOGIN, *variable) &&
            !(getenv(ROSTER_ENV_SITE) != NULL && matches(OF_THIS_NODE, *variable)))
            fields_add(fields, "env=%s", *variable);
    }
}

void variables_add_all(struct bytes *fields)
{
    add_matching(fields, "*");
}

void variables_add(struct bytes *fields, const char *option, const char *text)
{
    if (text[0] == '\0' || text[0] == '=')
        exit(ctl_usage("%s \"%s\" names no variable; write NAME=TEXT", option, text));
    if (strchr(text, '=') != NULL)
        fields_add(fields, "env=%s", text);
    else if (getenv(text) != NULL)
        fields_add(fields, "env=%s=%s", text, getenv(text));
    else if (strpbrk(text, "*?[") != NULL)
        add_matching(fields, text);
    else
        exit(ctl_usage("%s %s: it is not set here; write %s=TEXT", option, text, text));
}

static bool is_passed(const struct bytes *fields, const char *variable)
{
    const char *passed = fields_get(fields, "env");
    while (passed != NULL && strncmp(passed, variable, strcspn(variable, "=") + 1) != 0)
        passed = fields_next(fields, "env", passed);
    return passed != NULL;
}

void variables_point_out(const struct bytes *fields)
{
    struct error names = { "" };
    for (char **variable = environ; *variable != NULL; variable++) {
        if (matches(OFTEN_MISSED, *variable) && !is_passed(fields, *variable))
            error_append(&names, "%s%.*s", names.text[0] != '\0' ? ", " : "",
                         (int)strcspn(*variable, "="), *variable);
    }
    if (names.text[0] != '\0' && isatty(STDERR_FILENO))
        ctl_fail("note: the job does not get your %s; --env-all passes your whole environment",
                 names.text);
}

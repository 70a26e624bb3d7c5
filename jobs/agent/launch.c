/* Starting one of a job's processes. */
#include "jobs/agent/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/core/status.h"
#include "jobs/protocol/program.h"
#include "lib/base/alloc.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* What the child tells the agent: the program that it will run, then perhaps why it could not. */
struct report {
    int status;
    char text[PATH_MAX];
};

/* The rest of the daemon's environment may hold secrets. */
static const char *const inherited_variables[] = {
    "RING_MPI_ADDRESS",
    "MPIR_CVAR_CH4_NETMOD",
    "UCX_MEM_EVENTS",
    "FI_PROVIDER",
    "FI_TCP_IFACE",
    "FI_TCP_PORT_LOW_RANGE",
    "FI_TCP_PORT_HIGH_RANGE",
    "PATH",
    "LD_LIBRARY_PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
};

static struct rlimit inherited_file_limit;
static char own_directory[PATH_MAX]; /* found early, since an upgrade may replace the program */

/* Add a path to the end of a colon list. An empty item would stand for the current directory. */
static void append_to_variable(const char *name, const char *path, const char *rest)
{
    const char *before = getenv(name);
    bool is_empty = before == NULL || before[0] == '\0';
    struct bytes list = { 0 };
    fields_add(&list, "%s%s%s%s", is_empty ? "" : before, is_empty ? "" : ":", path, rest);
    setenv(name, list.data, 1);
    bytes_clear(&list);
}

/* MPI needs distinct host names for the nodes of one world; see jobs/preload/nodename.c. */
static bool needs_node_name(void)
{
    const char *node = getenv("RING_NODE"), *size = getenv("PMI_SIZE");
    const char *local_size = getenv("MPI_LOCALNRANKS");
    char host[HOST_NAME_MAX + 1];
    return node != NULL && size != NULL && local_size != NULL && strcmp(size, local_size) != 0 &&
           gethostname(host, sizeof host) == 0 && strcmp(host, node) != 0;
}

static void preload_stand_ins(const char *directory)
{
    if (strpbrk(directory, " :") != NULL)
        return;
    append_to_variable("LD_PRELOAD", directory, "/preload/libringd-endings.so");
    if (needs_node_name())
        append_to_variable("LD_PRELOAD", directory, "/preload/libringd-nodename.so");
    if (getenv("RING_MPI_ADDRESS") != NULL)
        append_to_variable("LD_PRELOAD", directory, "/preload/libringd-ownaddress.so");
}

/* Beside the agent are libraries under the names that distributions give their MPICH. They lead to
 * the ring's, which has the same ABI and, unlike most of theirs, dynamic processes. */
static void use_the_rings_mpich(void)
{
    preload_stand_ins(own_directory);
    append_to_variable("LD_LIBRARY_PATH", own_directory, "/preload");
}

void launch_prepare(void)
{
    if (readlink("/proc/self/exe", own_directory, sizeof own_directory - 1) > 0)
        dirname(own_directory);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGPIPE, SIG_IGN);
    getrlimit(RLIMIT_NOFILE, &inherited_file_limit);
    rlim_t most = inherited_file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
}

static void isolate_child(const int *fds, int cgroup)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, getppid()); /* so that Yama lets "ringctl ps" read its stack */
    if (cgroup >= 0)
        dprintf(cgroup, "0");
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* Short of memory, the kernel should take the job and not the daemon. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score != NULL) {
        fputs("500", score);
        fclose(score);
    }
    close_range(LAUNCH_PMI, ~0U, CLOSE_RANGE_CLOEXEC);
    for (int number = 0; number < LAUNCH_STREAMS; number++) {
        if (fds[number] >= 0)
            dup2(fds[number], number);
    }
    setrlimit(RLIMIT_NOFILE, &inherited_file_limit);
}

/* The environment points into `fields`, which must last until the exec. */
static void put_variables(const struct bytes *fields)
{
    for (const char *entry = NULL; (entry = fields_next(fields, "env", entry)) != NULL;)
        putenv((char *)entry);
}

static void forget_daemons_environment(void)
{
    static struct bytes kept;
    for (size_t i = 0; i < COUNT_OF(inherited_variables); i++) {
        if (getenv(inherited_variables[i]) != NULL)
            fields_add(&kept, "env=%s=%s", inherited_variables[i], getenv(inherited_variables[i]));
    }
    clearenv();
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
    put_variables(&kept);
}

static void set_environment(const struct bytes *fields)
{
    forget_daemons_environment();
    put_variables(fields);
    char directory[PATH_MAX];
    if (getcwd(directory, sizeof directory) != NULL)
        setenv("PWD", directory, 1);
    if (fields_get(fields, "pmi") != NULL) {
        setenv("PMI_FD", "3", 1);
        /* By default libfabric stops reading from a peer after 64 messages that no receive has
         * asked for, and a collective behind them hangs. */
        setenv("FI_TCP_MAX_SAVED", "1000000", 0);
        use_the_rings_mpich();
    }
}

/* The tracer lies beside the agent. Returns false with the reason in `text`, of PATH_MAX bytes. */
static bool preload_io_tracer(char *text)
{
    char path[PATH_MAX];
    bool found = paths_helper(path, "libringd-iotrace.so");
    if (!found || strpbrk(path, " :") != NULL) {
        snprintf(text, PATH_MAX, "cannot preload %.900s: %s", path,
                 found ? "install ringd in a path without spaces or colons"
                       : "it is missing; install ringd again on this node");
        return false;
    }
    /* Last, since a sanitizer's runtime has to be first. */
    append_to_variable("LD_PRELOAD", path, "");
    return true;
}

static void execute(const struct bytes *fields, const char *copied, int report_fd,
                    struct report *report)
{
    report->status = JOBS_STATUS_CANNOT_RUN;
    const char *directory = fields_get(fields, "directory");
    if (directory != NULL && chdir(directory) < 0) {
        snprintf(report->text, PATH_MAX, "cannot enter %s: %s", directory, strerror(errno));
        return;
    }
    set_environment(fields);
    if (fields_get(fields, "trace_io") != NULL && !preload_io_tracer(report->text))
        return;

    char **argv = must(calloc(fields->size + 1, sizeof *argv));
    size_t count = 0;
    for (const char *arg = NULL; (arg = fields_next(fields, "arg", arg)) != NULL;)
        argv[count++] = (char *)arg;
    if (copied != NULL)
        argv[0] = (char *)copied;

    struct report found = { 0 };
    program_find(argv[0], found.text);
    send(report_fd, &found, sizeof found, 0);
    execvp(found.text, argv);
    const char *cause = strerror(errno);
    if (errno == ENOENT && access(found.text, F_OK) == 0)
        cause = "its interpreter is missing";
    else if (errno == ENOENT)
        report->status = JOBS_STATUS_NOT_FOUND;
    snprintf(report->text, PATH_MAX, "cannot run %.900s: %s", argv[0], cause);
    free(argv);
}

/* Standard streams are pipes, since programs reopen /dev/stdout, which a socket refuses. */
static bool open_stream(int number, int *ours, int *theirs)
{
    int ends[2];
    if ((number == LAUNCH_PMI ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                              : pipe2(ends, O_CLOEXEC)) < 0)
        return false;
    *ours = ends[number == LAUNCH_STDIN];
    *theirs = ends[number != LAUNCH_STDIN];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static void close_all(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fds[i] >= 0)
            close(fds[i]);
        fds[i] = -1;
    }
}

int launch_process(const struct bytes *fields, const char *copied, int cgroup, struct launched *out,
                   struct error *error)
{
    *out = (struct launched){ .pid = -1, .fds = { -1, -1, -1, -1 } };
    int theirs[LAUNCH_STREAMS] = { -1, -1, -1, -1 };
    int reports[2] = { -1, -1 };
    bool has_input = fields_get(fields, "input") != NULL;
    bool opened = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reports) == 0;
    for (int number = 0; opened && number < LAUNCH_STREAMS; number++) {
        if ((number != LAUNCH_STDIN || has_input) &&
            (number != LAUNCH_PMI || fields_get(fields, "pmi") != NULL))
            opened = open_stream(number, &out->fds[number], &theirs[number]);
    }

    struct report report = { 0 };
    out->pid = opened ? fork() : -1;
    if (out->pid == 0) {
        isolate_child(theirs, cgroup);
        execute(fields, copied, reports[1], &report);
        send(reports[1], &report, sizeof report, 0);
        _exit(report.status);
    }
    if (out->pid < 0) {
        report.status = JOBS_STATUS_CANNOT_RUN;
        snprintf(report.text, PATH_MAX, "cannot start a process: %s", strerror(errno));
    }
    close_all(theirs, LAUNCH_STREAMS);
    close_all(&reports[1], 1);
    while (report.status == 0 && recv(reports[0], &report, sizeof report, 0) > 0)
        text_copy(out->path, sizeof out->path, report.text);
    close_all(reports, 1);
    if (report.status != 0) {
        close_all(out->fds, LAUNCH_STREAMS);
        error_set(error, "%s", report.text);
    }
    return report.status;
}

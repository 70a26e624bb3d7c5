/* Starting one of a job's processes. */
#include "jobs/agent/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/agent/environment.h"
#include "jobs/agent/share.h"
#include "jobs/core/status.h"
#include "jobs/protocol/inheritance.h"
#include "jobs/protocol/program.h"
#include "lib/base/alloc.h"
#include "lib/base/escape.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* Why the child could not run its program. */
struct report {
    int status;
    char text[PATH_MAX];
};

static struct rlimit inherited_file_limit;

void launch_prepare(void)
{
    environment_prepare();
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
    if (isatty(STDOUT_FILENO))
        ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
    setrlimit(RLIMIT_NOFILE, &inherited_file_limit);
}

static int prepare_child(const struct bytes *fields, struct error *error)
{
    const char *directory = fields_get(fields, "directory");
    if (directory != NULL && chdir(directory) < 0)
        return error_set(error, "cannot enter %s: %s", directory, strerror(errno));
    return environment_set(fields, error) < 0 ? -1 : share_take(fields, error);
}

static void execute(const struct bytes *fields, const char *copied, struct report *report)
{
    report->status = JOBS_STATUS_CANNOT_RUN;
    struct error error;
    if (prepare_child(fields, &error) < 0) {
        text_copy(report->text, PATH_MAX, error.text);
        return;
    }

    char **argv = must(calloc(fields->size + 1, sizeof *argv));
    size_t count = 0;
    for (const char *arg = NULL; (arg = fields_next(fields, "arg", arg)) != NULL;)
        argv[count++] = (char *)arg;
    if (copied != NULL)
        argv[0] = (char *)copied;

    char path[PATH_MAX];
    program_find(argv[0], path);
    inheritance_apply(fields);
    execvp(path, argv);
    const char *cause = strerror(errno);
    if (errno == ENOENT && access(path, F_OK) == 0)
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

void launch_resize(int terminal, uint64_t size)
{
    ioctl(terminal, TIOCSWINSZ,
          &(struct winsize){ .ws_row = (unsigned short)(size >> 16),
                             .ws_col = (unsigned short)size });
}

/* The agent's end is its standard input and output both. */
static bool open_terminal(uint64_t size, int *ours, int *theirs)
{
    if (openpty(&ours[LAUNCH_STDOUT], &theirs[LAUNCH_STDOUT], NULL, NULL, NULL) != 0)
        return false;
    launch_resize(ours[LAUNCH_STDOUT], size);
    fcntl(ours[LAUNCH_STDOUT], F_SETFL, O_NONBLOCK);
    fcntl(ours[LAUNCH_STDOUT], F_SETFD, FD_CLOEXEC);
    ours[LAUNCH_STDIN] = fcntl(ours[LAUNCH_STDOUT], F_DUPFD_CLOEXEC, 0);
    theirs[LAUNCH_STDIN] = dup(theirs[LAUNCH_STDOUT]);
    theirs[LAUNCH_STDERR] = dup(theirs[LAUNCH_STDOUT]);
    return ours[LAUNCH_STDIN] >= 0 && theirs[LAUNCH_STDIN] >= 0 && theirs[LAUNCH_STDERR] >= 0;
}

/* A file of its own, from which each attempt reads the same. */
static int open_given_input(const char *escaped)
{
    char *text = must(strdup(escaped));
    size_t size = escape_undo(text);
    int fd = memfd_create("stdin", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, text, size, 0) != (ssize_t)size) {
        close(fd);
        fd = -1;
    }
    free(text);
    return fd;
}

/* Input that comes as a stream is the first attempt's alone. */
static bool open_input(const struct bytes *fields, int *ours, int *theirs)
{
    const char *given = fields_get(fields, "stdin");
    if (given != NULL)
        return (*theirs = open_given_input(given)) >= 0;
    return fields_number(fields, "attempt") > 1 || open_stream(LAUNCH_STDIN, ours, theirs);
}

static bool open_streams(const struct bytes *fields, int *ours, int *theirs)
{
    if (fields_get(fields, "terminal") != NULL)
        return open_terminal(fields_number(fields, "terminal"), ours, theirs);
    bool opened = fields_get(fields, "input") == NULL ||
                  open_input(fields, &ours[LAUNCH_STDIN], &theirs[LAUNCH_STDIN]);
    for (int number = LAUNCH_STDOUT; opened && number < LAUNCH_STREAMS; number++) {
        if (number != LAUNCH_PMI || fields_get(fields, "pmi") != NULL)
            opened = open_stream(number, &ours[number], &theirs[number]);
    }
    return opened;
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
    bool opened = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reports) == 0 &&
                  open_streams(fields, out->fds, theirs);

    struct report report = { 0 };
    out->pid = opened ? fork() : -1;
    if (out->pid == 0) {
        isolate_child(theirs, cgroup);
        execute(fields, copied, &report);
        send(reports[1], &report, sizeof report, 0);
        _exit(report.status);
    }
    if (out->pid < 0) {
        report.status = JOBS_STATUS_CANNOT_RUN;
        snprintf(report.text, PATH_MAX, "cannot start a process: %s", strerror(errno));
    }
    close_all(theirs, LAUNCH_STREAMS);
    close_all(&reports[1], 1);
    if (report.status == 0)
        recv(reports[0], &report, sizeof report, 0);
    close_all(reports, 1);
    if (report.status != 0) {
        close_all(out->fds, LAUNCH_STREAMS);
        error_set(error, "%s", report.text);
    }
    return report.status;
}

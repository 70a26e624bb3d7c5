/* ringctl's own part while the command runs: it passes on signals, and waits for the guardian. */
#include "ctl/lock/hold.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/lock/descendants.h"

enum {
    KILL_AGAIN_US = 10000,
};

/* The terminal signals the whole group, and so the command; but its hangup only the leader. */
static bool is_for_command(const siginfo_t *signal)
{
    return signal->si_code != SI_KERNEL || signal->si_signo == SIGALRM ||
           (signal->si_signo == SIGHUP && getsid(0) == getpid());
}

/* Returns the guardian's wait status. Signals that stop a process stop this one. */
static int relay_signals(pid_t guardian, int orders_fd, bool *interrupted)
{
    static const int relayed[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                   SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&signals, relayed[i]);
    sigprocmask(SIG_SETMASK, &signals, NULL);

    int status;
    while (waitpid(guardian, &status, WNOHANG) != guardian) {
        siginfo_t signal;
        if (sigwaitinfo(&signals, &signal) < 0 || signal.si_signo == SIGCHLD)
            continue;
        *interrupted |= signal.si_signo == SIGINT;
        if (is_for_command(&signal))
            send(orders_fd, &(char){ (char)signal.si_signo }, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    return status;
}

/* A shell leaves its loop only if a program dies of SIGINT, and not if it exits with 130. */
static void die_of_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

/* This process still has the connection, so the lock stays until the orphans are dead. */
static int replace_guardian(const struct holding *holding)
{
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (ended == 0) {
            descendants_signal(SIGKILL);
            usleep(KILL_AGAIN_US);
        }
    }
    return ctl_fail("ended the command: the process that renews the lock \"%s\" was killed",
                    (const char *)holding->name.data);
}

int hold_while_running(struct holding *holding)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &holding->mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &holding->on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int orders[2];
    pid_t guardian = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders) == 0 ? fork() : -1;
    if (guardian < 0)
        return ctl_fail("cannot start a process: %s", strerror(errno));
    if (guardian == 0) {
        close(orders[0]);
        _exit(guardian_run(holding, orders[1]));
    }
    close(orders[1]);
    bool interrupted = false;
    int status = relay_signals(guardian, orders[0], &interrupted);
    close(orders[0]);
    if (!WIFEXITED(status))
        return replace_guardian(holding);
    if (interrupted && WEXITSTATUS(status) == 128 + SIGINT)
        die_of_interrupt();
    return WEXITSTATUS(status);
}

/* The guardian: runs the command, renews the lock, and ends the one before the other can pass on.
 *
 * Times are on CLOCK_BOOTTIME. Counted from the sending of the latest renewal that succeeded, the
 * next is sent at 25% of the lease; without it, SIGTERM comes at 70% and SIGKILL at 90%. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/lock/descendants.h"
#include "ctl/lock/hold.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define NEVER UINT64_MAX

enum {
    RENEW_PERCENT = 25,
    TERM_PERCENT = 70,
    KILL_PERCENT = 90,
    RETRY_MS = 50,    /* after a renewal that failed, and between rounds of SIGKILL */
    LINGER_MS = 200,  /* for what the command leaves behind, such as a filter of its output */
    UNLOCK_MS = 2000, /* after which closing the connection has to do */
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

enum {
    WAIT_CHILDREN,
    WAIT_TIMER,
    WAIT_ORDERS,
    WAIT_DAEMON,
    WAIT_COUNT,
};

struct guardian {
    struct holding *holding;
    struct pollfd waits[WAIT_COUNT]; /* the last two are -1 once they have ended */
    pid_t command;                   /* 0 once it has been collected */
    int status;
    uint64_t renew_ms;  /* NEVER while a renewal is pending, or the lock is lost */
    uint64_t end_ms;    /* when the processes are to end even though the lease is good */
    uint64_t termed_ms; /* when they were sent SIGTERM */
    char trouble[512];  /* why the latest renewal failed */
    bool lost;          /* the command may have outlived the lock, or was ended for that */
};

static uint64_t into_lease(const struct ring_hold *hold, unsigned percent)
{
    uint64_t lease_ms = (uint64_t)hold->lease_ms;
    return hold->safe_until_ms - lease_ms * (100 - percent) / 100;
}

/* `gate` closes once the guardian is out of this process's group. */
static _Noreturn void become_command(const struct holding *holding, pid_t guardian, int gate)
{
    /* Should ringctl and the guardian both be killed, the command dies too; and whatever it has
     * started keeps the connection, and so the lock, for as long as it lives. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(ring_socket_fd(holding->client), F_DUPFD, 10);
    char fence[24];
    if (read(gate, fence, 1) != 0 || getppid() != guardian)
        _exit(CTL_FAILED);
    snprintf(fence, sizeof fence, "%ju", (uintmax_t)holding->hold.fence);
    setenv("RING_FENCE", fence, true);
    sigaction(SIGCHLD, &holding->on_child, NULL);
    sigprocmask(SIG_SETMASK, &holding->mask, NULL);
    execvp(holding->command[0], holding->command);
    int failure = errno;
    ctl_fail("cannot run %s: %s", holding->command[0], strerror(failure));
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static bool start_command(struct guardian *guardian)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        return false;
    pid_t self = getpid();
    guardian->command = fork();
    if (guardian->command == 0) {
        close(gate[1]);
        become_command(guardian->holding, self, gate[0]);
    }
    if (guardian->command < 0)
        return false;
    setsid();
    /* A guardian that was stopped since the grant must not let the command begin. */
    if (clock_boot_ms() >= into_lease(&guardian->holding->hold, TERM_PERCENT))
        kill(guardian->command, SIGKILL);
    close(gate[0]);
    close(gate[1]);
    return true;
}

static void end_by(struct guardian *guardian, uint64_t when_ms)
{
    guardian->end_ms = MIN(guardian->end_ms, when_ms);
}

/* Returns whether any descendant is left. */
static bool collect_children(struct guardian *guardian)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != guardian->command)
            continue;
        guardian->command = 0;
        guardian->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        guardian->lost |= clock_boot_ms() > guardian->holding->hold.safe_until_ms;
        end_by(guardian, clock_boot_ms() + LINGER_MS);
    }
    return pid == 0;
}

static void take_order(struct guardian *guardian)
{
    char number;
    if (read(guardian->waits[WAIT_ORDERS].fd, &number, 1) != 1) {
        guardian->waits[WAIT_ORDERS].fd = -1;
        end_by(guardian, 0);
    } else if (guardian->command > 0) {
        kill(guardian->command, number);
    }
}

static void renew(struct guardian *guardian)
{
    struct holding *holding = guardian->holding;
    int result = ring_renew(holding->client, holding->name, 0, &holding->hold);
    guardian->renew_ms = NEVER;
    if (result == RING_ETIMEOUT)
        return;
    text_copy(guardian->trouble, sizeof guardian->trouble, result == 0 ? "" : ring_error_text());
    if (result == 0) {
        guardian->renew_ms = into_lease(&holding->hold, RENEW_PERCENT);
    } else if (result == RING_EFAILED) {
        guardian->renew_ms = clock_boot_ms() + RETRY_MS;
    } else {
        guardian->waits[WAIT_DAEMON].fd = -1;
        guardian->lost |= guardian->command > 0;
        end_by(guardian, 0);
    }
}

/* Send the signal that is due, if any. Returns when to look again. */
static uint64_t enforce(struct guardian *guardian)
{
    const struct ring_hold *hold = &guardian->holding->hold;
    uint64_t now_ms = clock_boot_ms();
    if (guardian->termed_ms == NEVER) {
        uint64_t unsafe_ms = into_lease(hold, TERM_PERCENT);
        if (now_ms < MIN(guardian->end_ms, unsafe_ms))
            return MIN(guardian->end_ms, unsafe_ms);
        guardian->lost |= now_ms >= unsafe_ms && guardian->command > 0;
        guardian->termed_ms = now_ms;
        if (now_ms < into_lease(hold, KILL_PERCENT)) {
            descendants_signal(SIGTERM);
            descendants_signal(SIGCONT);
        }
    }
    uint64_t grace_ms = (uint64_t)hold->lease_ms * (KILL_PERCENT - TERM_PERCENT) / 100;
    uint64_t kill_ms = MIN(guardian->termed_ms + grace_ms, into_lease(hold, KILL_PERCENT));
    if (now_ms < kill_ms)
        return kill_ms;
    descendants_signal(SIGKILL);
    return now_ms + RETRY_MS;
}

static void await_event(struct guardian *guardian, uint64_t until_ms)
{
    struct pollfd *waits = guardian->waits;
    struct itimerspec timer = {
        .it_value = { (time_t)(until_ms / 1000), (long)(until_ms % 1000) * 1000000 },
    };
    timerfd_settime(waits[WAIT_TIMER].fd, TFD_TIMER_ABSTIME, &timer, NULL);
    if (poll(waits, WAIT_COUNT, -1) <= 0)
        return;
    struct signalfd_siginfo child;
    while (read(waits[WAIT_CHILDREN].fd, &child, sizeof child) > 0)
        continue;
    if (waits[WAIT_ORDERS].revents)
        take_order(guardian);
    if (waits[WAIT_DAEMON].revents || clock_boot_ms() >= guardian->renew_ms)
        renew(guardian);
}

static bool prepare_waits(struct guardian *guardian, int orders_fd)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    const int fds[WAIT_COUNT] = {
        [WAIT_CHILDREN] = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK),
        [WAIT_TIMER] = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC),
        [WAIT_ORDERS] = orders_fd,
        [WAIT_DAEMON] = ring_answer_fd(guardian->holding->client),
    };
    for (size_t i = 0; i < WAIT_COUNT; i++) {
        guardian->waits[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
        if (fds[i] < 0)
            return false;
    }
    return true;
}

/* Waiting for the answer means that the lock is free, on every node, when ringctl has returned. */
static void let_go(const struct guardian *guardian)
{
    const struct holding *holding = guardian->holding;
    if (!guardian->lost)
        ring_unlock(holding->client, holding->name, UNLOCK_MS);
    shutdown(ring_socket_fd(holding->client), SHUT_RDWR);
}

int guardian_run(struct holding *holding, int orders_fd)
{
    struct guardian guardian = {
        .holding = holding,
        .renew_ms = into_lease(&holding->hold, RENEW_PERCENT),
        .end_ms = NEVER,
        .termed_ms = NEVER,
    };
    prctl(PR_SET_NAME, "ring-guardian"); /* so that "killall ringctl" leaves it to clean up */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!prepare_waits(&guardian, orders_fd) || !start_command(&guardian))
        return ctl_fail("cannot start a process: %s", strerror(errno));
    do {
        uint64_t look_ms = enforce(&guardian);
        await_event(&guardian, MIN(look_ms, guardian.renew_ms));
    } while (collect_children(&guardian));
    let_go(&guardian);
    if (!guardian.lost)
        return guardian.status;
    return ctl_fail("lost the lock \"%s\", and ended the command: %s",
                    (const char *)holding->name.data,
                    guardian.trouble[0] ? guardian.trouble : "ringd did not renew it in time");
}

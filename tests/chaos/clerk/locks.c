/* Locks, taken with "ringctl lock", and the command that records how long it lived under each. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clerk.h"
#include "lib/base/clock.h"

enum {
    BRIEF_MS = 600,
    LONG_MS = 8000, /* so that a holder is still at work when its node has been excluded */
    PULSE_US = 25000,
};

static int run_under_lock(const struct clerk *clerk, const char *lock, unsigned duration_ms)
{
    char duration[16];
    snprintf(duration, sizeof duration, "%u", duration_ms);
    const char *command[] = {
        "ringctl", "--socket", clerk->socket_path, "lock", lock, "--", program_invocation_name,
        "hold",    lock,       duration,           NULL,
    };
    pid_t pid;
    int status;
    if (posix_spawnp(&pid, command[0], NULL, NULL, (char **)command, environ) != 0 ||
        waitpid(pid, &status, 0) != pid)
        errx(1, "cannot run ringctl");
    return status;
}

static void *take_again_and_again(const struct clerk *clerk, const char *lock, unsigned most_ms)
{
    unsigned seed = clerk->seed + most_ms;
    while (!clerk->hushed) {
        struct ring_client *probe = NULL; /* far cheaper than a ringctl that finds no daemon */
        if (!clerk_connect(clerk, &probe, 0))
            continue;
        ring_close(probe);
        if (run_under_lock(clerk, lock, (unsigned)rand_r(&seed) % most_ms) != 0)
            usleep(5 * RETRY_US);
    }
    return NULL;
}

void *locks_take_briefly(void *context)
{
    return take_again_and_again(context, "brief", BRIEF_MS);
}

void *locks_take_for_long(void *context)
{
    return take_again_and_again(context, "long", LONG_MS);
}

/* It ignores SIGTERM, as the worst of holders would. */
int locks_hold(const char *lock, unsigned duration_ms)
{
    uint64_t began_us = clock_now_us();
    const char *fence = getenv("RING_FENCE");
    signal(SIGTERM, SIG_IGN);
    for (;; usleep(PULSE_US)) {
        line_begin("holding %s %s %.6f", lock, fence ? fence : "none", (double)began_us / 1e6);
        line_end();
        if (clock_now_us() - began_us >= duration_ms * UINT64_C(1000))
            return 0;
    }
}

/* ringd-starter: forks agents, coordinators and servers of files, while its daemon keeps it.
 * Loading a program for each would take longer than a short job does.
 *
 * Each packet on descriptor 3 is fields from daemon/jobs/agents.c, with descriptors. If a fork
 * fails, the errno value is sent back. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "jobs/agent/agent.h"
#include "jobs/coordinator/serve.h"
#include "jobs/core/order.h"
#include "jobs/files/server.h"
#include "jobs/files/tidy.h"
#include "jobs/protocol/cores.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/error.h"
#include "lib/base/passing.h"

enum {
    DAEMON_FD = 3,
    BUSY_FORKS = 8, /* from then on, one survey of the cores serves all agents */
};

/* For ps. The argument is there to make room. */
static void take_name(char **argv, const char *name, const char *subject)
{
    size_t room = (size_t)(argv[1] - argv[0]) + strlen(argv[1]);
    memset(argv[0], 0, room);
    snprintf(argv[0], room, "%s %s", name, subject);
    prctl(PR_SET_NAME, name);
}

static void become(char **argv, const struct bytes *fields, const int fds[2])
{
    close(DAEMON_FD);
    setsid();
    signal(SIGCHLD, SIG_DFL);
    const char *site = fields_get(fields, "site");
    if (site != NULL && strcmp(site, SHIPMENT_SERVER) == 0) {
        take_name(argv, "ringd-files", "");
        if (fds[0] >= 0)
            server_serve(fields, fds[0]);
        else
            tidy_restock(fields);
    } else if (site != NULL) {
        bool has_caller = fields_get(fields, "grant") == NULL;
        take_name(argv, "ringd-agent", site);
        agent_serve(fields, has_caller ? fds[0] : -1, fds[has_caller]);
    } else {
        take_name(argv, "ringd-coordinator", fields_get(fields, "job"));
        coordinator_serve(fields);
    }
}

static void report_failure(int failure, int caller)
{
    passing_send(DAEMON_FD, &failure, sizeof failure, NULL, 0);
    struct error words;
    error_set(&words, "cannot start an agent: %s",
              failure == EAGAIN ? "ringd is out of tasks; see \"ringctl status\""
                                : strerror(failure));
    json_t *order = order_to_give_up(words.text);
    struct bytes payload = frames_from_json(order), frame = { 0 };
    frames_append(&frame, FRAME(AGENT_STOPPING, .payload = payload));
    passing_send(caller, frame.data, frame.size, NULL, 0);
    bytes_clear(&frame);
    bytes_clear(&payload);
    json_decref(order);
}

int main(int argc, char **argv)
{
    if (argc != 2 || isatty(STDIN_FILENO))
        errx(2, "this is a part of ringd; see \"ringctl run --help\"");
    signal(SIGCHLD, SIG_IGN);
    static char packet[8 * PATH_MAX];
    for (uint64_t forks = 1;; forks++) {
        int fds[2] = { -1, -1 };
        size_t count = 0;
        ssize_t size = passing_receive(DAEMON_FD, packet, sizeof packet, fds, 2, &count);
        if (size <= 0)
            return EXIT_SUCCESS;
        const struct bytes fields = frames_bytes(packet, (size_t)size);
        pid_t pid = fork();
        if (pid == 0) {
            become(argv, &fields, fds);
            return EXIT_SUCCESS;
        }
        if (pid < 0)
            report_failure(errno, fds[0]);
        while (count > 0)
            close(fds[--count]);
        if (forks == BUSY_FORKS)
            cores_survey();
    }
}

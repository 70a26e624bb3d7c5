/* ringd-starter: forks agents, coordinators and servers of files, while its daemon keeps it.
 * Loading a program for each would take longer than a short job does.
 *
 * Each packet on descriptor 3 is fields from daemon/jobs/agents.c, with descriptors. If a fork
 * fails, or the launcher has refused its account, an errno value is sent back. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/agent.h"
#include "jobs/coordinator/serve.h"
#include "jobs/core/order.h"
#include "jobs/files/server.h"
#include "jobs/files/tidy.h"
#include "jobs/launcher/contract.h"
#include "jobs/protocol/cores.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/error.h"
#include "lib/base/passing.h"

enum {
    PACKET_BYTES = 8 * PATH_MAX,
    BUSY_FORKS = 8,  /* from then on, one survey of the cores serves all agents */
    REFUSING_S = 10, /* for a caller to hear why, and hang up */
};

/* For ps. The argument is there to make room. */
static void take_name(char **argv, const char *name, const char *subject)
{
    size_t room = (size_t)(argv[1] - argv[0]) + strlen(argv[1]);
    memset(argv[0], 0, room);
    snprintf(argv[0], room, "%s %s", name, subject);
    prctl(PR_SET_NAME, name);
}

/* A caller that waits for a reply gets the first, and a supplier the second. */
static void turn_away(int caller, const char *words)
{
    json_t *order = order_to_give_up(words);
    struct bytes payload = frames_from_json(order), frames = { 0 };
    frames_append(&frames, FRAME(AGENT_REPLY, 1, .payload = frames_text(words)));
    frames_append(&frames, FRAME(AGENT_STOPPING, .payload = payload));
    passing_send(caller, frames.data, frames.size, NULL, 0);
    bytes_clear(&frames);
    bytes_clear(&payload);
    json_decref(order);
}

/* Returns whether that is all. An agent refuses a site itself, and a reader finds nothing. */
static bool refuse(const struct bytes *fields, int caller)
{
    const char *site = fields_get(fields, "site"), *refusal = fields_get(fields, "refusal");
    if (refusal == NULL || (site != NULL && strcmp(site, SHIPMENT_SERVER) != 0))
        return false;
    turn_away(caller, refusal);
    alarm(REFUSING_S);
    for (char rest[4096]; read(caller, rest, sizeof rest) > 0;)
        continue;
    return true;
}

static void become(char **argv, const struct bytes *fields, const int fds[2])
{
    close(LAUNCHER_FD);
    setsid();
    signal(SIGCHLD, SIG_DFL);
    for (const char *entry = NULL; (entry = fields_next(fields, "network", entry)) != NULL;)
        putenv((char *)entry);
    if (refuse(fields, fds[0]))
        return;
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
    passing_send(LAUNCHER_FD, &failure, sizeof failure, NULL, 0);
    struct error words;
    error_set(&words, "cannot start an agent: %s",
              failure != EAGAIN ? strerror(failure)
              : getenv(LAUNCHER_ENV_ACCOUNT) != NULL
                  ? "your account is out of tasks there"
                  : "ringd is out of tasks; see \"ringctl status\"");
    turn_away(caller, words.text);
}

/* What the launcher says comes before the daemon's fields, and so is found first. */
static void describe_account(struct bytes *fields)
{
    const char *refusal = getenv(LAUNCHER_ENV_REFUSAL), *account = getenv(LAUNCHER_ENV_ACCOUNT);
    if (refusal != NULL) {
        passing_send(LAUNCHER_FD, &(int){ EACCES }, sizeof(int), NULL, 0);
        fields_add(fields, "refusal=%s", refusal);
        fields_add(fields, "state=/nonexistent");
    } else if (account != NULL) {
        fields_add(fields, "account=%s", account);
        fields_add(fields, "state=%s", getenv(LAUNCHER_ENV_STATE));
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || isatty(STDIN_FILENO))
        errx(2, "this is a part of ringd; see \"ringctl run --help\"");
    signal(SIGCHLD, SIG_IGN);
    static struct bytes fields;
    describe_account(&fields);
    size_t own_size = fields.size;
    char *packet = bytes_reserve(&fields, PACKET_BYTES);
    for (uint64_t forks = 1;; forks++) {
        int fds[2] = { -1, -1 };
        size_t count = 0;
        ssize_t size = passing_receive(LAUNCHER_FD, packet, PACKET_BYTES, fds, 2, &count);
        if (size <= 0)
            break;
        fields.size = own_size + (size_t)size;
        pid_t pid = fields_get(&fields, "apart") != NULL ? 0 : fork();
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
    /* A unit ends with its first process. With SIGCHLD ignored, this waits for every child. */
    if (own_size > 0)
        wait(NULL);
    return EXIT_SUCCESS;
}

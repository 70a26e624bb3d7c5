/* ringctl wait */
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/queue/vigil.h"
#include "lib/base/bounds.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    RETRY_US = 5000,
    LEAST_ANSWER_MS = 200, /* so that a timeout of 0 still asks once */
    DENIALS_MAX = 100,     /* a new socket is its owner's alone until it is given to the group */
};

/* A daemon that is not there yet, or that restarts, is waited for too. */
static int await_members(uint64_t count, uint64_t deadline_ms, json_t **status)
{
    for (unsigned denials = 0;;) {
        struct ring_client *client;
        int left_ms = clock_left_ms(deadline_ms);
        int result = ring_connect(ctl_socket(), &client);
        if (result == 0)
            result = ring_request(client, REQUEST(REQUEST_WAIT, .members = (int64_t)count),
                                  left_ms < 0 ? left_ms : MAX(left_ms, LEAST_ANSWER_MS), status);
        ring_close(client);
        bool starting = result == RING_ENODAEMON || result == RING_ECLOSED ||
                        (result == RING_EDENIED && ++denials < DENIALS_MAX);
        if (!starting || left_ms == 0)
            return result;
        usleep(RETRY_US);
    }
}

static int report_job(const struct follower *follower, int result, bool json)
{
    json_t *record = follower->record;
    if (json) {
        record_hide_plan(record);
        ctl_print_json(record);
    }
    if (result == RING_ETIMEOUT)
        return ctl_fail("timed out; job %" PRIu64 " is still %s", follower->job,
                        text_at(record, "state"));
    if (result == 0 && text_at(record, "reason")[0] != '\0')
        ctl_fail("job %" PRIu64 ": %s", follower->job, text_at(record, "reason"));
    if (result == 0 && record_is_sweep(record) && record_status(record) != 0 && !json)
        ctl_fail("see \"ringctl tasks %" PRIu64 " --failed\"; \"ringctl retry %" PRIu64
                 "\" queues those again",
                 follower->job, follower->job);
    return result == 0 ? record_status(record) : CTL_FAILED;
}

/* A ring that has stalled is waited for too. */
static int await_job(const char *job, int timeout_ms, bool json)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return CTL_FAILED;
    ring_set_patience(client, timeout_ms);
    json_t *record = record_find(client, job);
    ring_set_patience(client, 0);
    int status = CTL_FAILED;
    if (record != NULL) {
        struct follower follower;
        follower_open(&follower, client, record);
        int result = vigil_keep(&follower, clock_left_ms(deadline_ms));
        status = report_job(&follower, result, json);
        follower_close(&follower);
    }
    json_decref(record);
    ring_close(client);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "members", required_argument, NULL, 'm' },
        { "timeout", required_argument, NULL, 't' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    uint64_t count = 0;
    int timeout_ms = RING_FOREVER;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 'm')
            count = ctl_number("--members", optarg, 1, MEMBERS_MAX);
        else if (option == 't')
            timeout_ms = ctl_timeout_ms("--timeout", optarg);
        else
            json = true;
    }
    if (argc - optind != (count == 0))
        return ctl_usage("give one job, or say how many members to wait for, with --members");
    if (count == 0)
        return await_job(argv[optind], timeout_ms, json);

    json_t *status = NULL;
    int result = await_members(count, clock_deadline_ms(timeout_ms), &status);
    if (result != 0 && result != RING_ETIMEOUT)
        return ctl_fail("%s", ring_error_text());
    if (result == RING_ETIMEOUT && (status = ctl_ask(REQUEST(REQUEST_STATUS))))
        ctl_fail("timed out waiting for a ring of %ju: %s is %s", (uintmax_t)count,
                 text_at(status, "name"), text_at(status, "detail"));
    if (json && status)
        ctl_print_json(status);
    json_decref(status);
    return result == 0 ? CTL_DONE : CTL_FAILED;
}

const struct ctl_command ctl_wait = {
    .name = "wait",
    .summary = "Wait for a job to end, or for a number of members",
    .usage = "JOB | --members N [--timeout D] [--json]",
    .help =
        "Return once the job has ended, with its exit status; a sweep fails if any task did. With\n"
        "--members, return once this node is in a working ring of exactly N, with all its links\n"
        "made; that waits for the daemon to start, too.\n"
        "\n"
        "  --timeout D  give up, and exit with 1, after this long\n"
        "  --json       print the job, or the status, at the end\n"
        "\n"
        "Examples:\n"
        "  ringctl wait --members 3 --timeout 30 && ringctl run -- ./solver\n"
        "  ringctl wait solver && ringctl logs solver\n",
    .run = run,
};

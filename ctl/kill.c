/* ringctl kill: end a job, or send it a signal, from any node. */
#include <signal.h>
#include <strings.h>

#include "ctl/commands.h"
#include "ctl/job/follower.h"
#include "ctl/job/launch.h"
#include "ctl/job/sites.h"
#include "lib/base/text.h"

enum {
    PATIENCE_MS = LIFE_CLEAN_UP_MS + 12000, /* beyond the grace */
};

struct kill {
    struct ring_client *client;
    const char *node; /* this one */
    int signal;       /* 0 unless given */
    int grace_ms;     /* -1 unless given */
};

static int parse_signal(const char *text)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    uint64_t number;
    if (text_to_number(text, 1, (uint64_t)SIGRTMAX, &number))
        return (int)number;
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigabbrev_np(signal) != NULL && strcasecmp(sigabbrev_np(signal), name) == 0)
            return signal;
    }
    exit(ctl_usage("--signal is \"%s\"; use a name such as USR1, or a number", text));
}

/* The ringctl of release 0.1.0 that has a job listens for this. */
static int send_old_order(struct ring_client *client, uint64_t job, const json_t *order)
{
    json_t *message = json_pack("{sI ss sO}", "job", (json_int_t)job, "op", "kill", "reason",
                                json_object_get(order, "reason"));
    struct bytes text = frames_from_json(message);
    int result = ring_send(client, RING_ALL, ORDER_OLD_CHANNEL, text.data, text.size,
                           CTL_REQUEST_TIMEOUT_MS);
    bytes_clear(&text);
    json_decref(message);
    return result;
}

static int end_job(const struct kill *kill, json_t *record)
{
    uint64_t job = record_number(record);
    int signal = kill->signal != 0 ? kill->signal : SIGTERM;
    int grace_ms = kill->grace_ms >= 0 ? kill->grace_ms : ORDER_GRACE_MS;
    struct error reason;
    error_set(&reason, "ended by \"ringctl kill\", from %s on %s", ctl_user(), kill->node);
    json_t *order = order_to_end(OUTCOME_KILLED, JOBS_STATUS_SIGNALLED + signal, reason.text,
                                 signal, (uint64_t)grace_ms);
    int result =
        record_sites(record) != NULL
            ? record_put(kill->client, record_key(job, RECORD_KILL, ""), json_incref(order))
            : send_old_order(kill->client, job, order);
    json_decref(order);
    if (result < 0)
        return ctl_fail("cannot reach job %" PRIu64 ": %s", job, ring_error_text());
    struct follower follower;
    follower_open(&follower, kill->client, record);
    result = follower_await_end(&follower, grace_ms + PATIENCE_MS);
    follower_close(&follower);
    if (result == RING_ETIMEOUT)
        ctl_fail("job %" PRIu64 " has not ended yet, but the order stands; see \"ringctl status\"",
                 job);
    return result == 0 ? CTL_DONE : CTL_FAILED;
}

static int kill_job(const struct kill *kill, const char *job)
{
    json_t *record = record_find_own(kill->client, job);
    bool ends = kill->signal == 0 || kill->grace_ms >= 0;
    int status;
    if (record == NULL ||
        (!(ends && record_is_queued(record)) && !record_check_running(record, job)) ||
        (kill->signal != 0 && !record_check_plan(record)))
        status = CTL_FAILED;
    else if (ends)
        status = end_job(kill, record);
    else
        status = sites_ask_job(kill->client, record,
                               FRAME(AGENT_SIGNAL, .number = (uint64_t)kill->signal),
                               AGENT_SIGNALLED, NULL, NULL)
                     ? CTL_DONE
                     : CTL_FAILED;
    json_decref(record);
    return status;
}

static int kill_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "signal", required_argument, NULL, 's' },
        { "grace", required_argument, NULL, 'g' },
        { 0 },
    };
    struct kill kill = { .grace_ms = -1 };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 's')
            kill.signal = parse_signal(optarg);
        else
            kill.grace_ms = ctl_timeout_ms("--grace", optarg);
    }
    if (optind == argc)
        return ctl_usage("no job is given; see \"ringctl jobs\"");
    struct ring_members *members = job_connect(&kill.client);
    if (members == NULL)
        return CTL_FAILED;
    kill.node = ring_members_find(members, members->rank)->name;
    int status = CTL_DONE;
    for (int i = optind; i < argc; i++) {
        if (kill_job(&kill, argv[i]) != CTL_DONE)
            status = CTL_FAILED;
    }
    ring_members_destroy(members);
    ring_close(kill.client);
    return status;
}

const struct ctl_command ctl_kill = {
    .name = "kill",
    .summary = "End a job, or send it a signal",
    .usage = "JOB... [--signal NAME] [--grace D]",
    .help = "Ends a job, given by number or name, on every node, and waits until it has gone. Its\n"
            "processes get SIGTERM, and SIGKILL two seconds later.\n\n"
            "  --grace D      give them this long instead\n"
            "  --signal NAME  only send this signal; with --grace, end the job by it\n"
            "\n  ringctl kill 7 solver\n"
            "  ringctl kill solver --signal USR1 --grace 5m\n",
    .run = kill_main,
};

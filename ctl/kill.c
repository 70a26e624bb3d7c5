/* ringctl kill: end a job from any node. */
#include <inttypes.h>

#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "jobs/protocol/frames.h"
#include "jobs/protocol/jobs.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/ring/registry.h"

enum {
    KILL_TIMEOUT_MS = AGENT_GRACE_MS + 6000,
};

static int await_end(struct ring_client *client, const json_t *record)
{
    char key[RECORD_KEY_SIZE];
    record_key(record_number(record), true, key);
    uint64_t deadline_ms = clock_deadline_ms(KILL_TIMEOUT_MS);
    for (;;) {
        json_t *entries;
        uint64_t revision;
        int result = ring_registry_list(client, key, &entries, &revision);
        bool is_live = json_object_size(entries) > 0;
        json_decref(entries);
        if (result == 0 && !is_live)
            return CTL_DONE;
        if (result == 0)
            result = ring_registry_wait(client, key, revision, clock_left_ms(deadline_ms));
        if (result == RING_ETIMEOUT || clock_left_ms(deadline_ms) == 0)
            return ctl_fail("job %" PRIu64 "'s processes were told to end, but its ringctl on %s "
                            "does not answer; if that is suspended, resume it",
                            record_number(record), text_at(record, "origin"));
        if (result < 0)
            return ctl_fail("%s", ring_error_text());
    }
}

static int kill_job(struct ring_client *client, const char *job)
{
    json_t *record = record_find_running(client, job);
    if (record == NULL)
        return CTL_FAILED;
    json_t *order = json_pack("{ss}", "reason", "ended by \"ringctl kill\"");
    int status = record_send_order(client, record, JOBS_ORDER_KILL, order) < 0
                     ? CTL_FAILED
                     : await_end(client, record);
    json_decref(record);
    return status;
}

static int kill_main(int argc, char **argv)
{
    ctl_option(argc, argv, "", (const struct option[]){ { 0 } });
    if (optind == argc)
        return ctl_usage("no job is given; see \"ringctl jobs\"");
    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return CTL_FAILED;
    int status = CTL_DONE;
    for (int i = optind; i < argc; i++) {
        if (kill_job(client, argv[i]) != CTL_DONE)
            status = CTL_FAILED;
    }
    ring_close(client);
    return status;
}

const struct ctl_command ctl_kill = {
    .name = "kill",
    .summary = "End a job",
    .usage = "JOB...",
    .help = "Ends a job, given by number or name, on every node, and waits until it has gone. Its\n"
            "processes get SIGTERM, and SIGKILL two seconds later.\n"
            "\n  ringctl kill 7 solver\n",
    .run = kill_main,
};

/* ringctl attach and detach: take a job into the foreground, and let go of one. */
#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "jobs/core/plan.h"

static int attach(struct ring_client *client, json_t *record)
{
    struct foreground foreground;
    return foreground_attach(&foreground, client, record) == 0 ? foreground_finish(&foreground)
                                                               : CTL_FAILED;
}

static int detach(struct ring_client *client, json_t *record)
{
    uint64_t job = record_number(record);
    if (record_put(client, record_key(job, RECORD_HOLDER, ""), json_pack("{ss}", "holder", "")) !=
        0)
        return ctl_fail("cannot detach job %" PRIu64 ": %s", job, ring_error_text());
    return CTL_DONE;
}

static int change_hands(int argc, char **argv, int (*change)(struct ring_client *, json_t *))
{
    ctl_option(argc, argv, "", NULL);
    const char *job = record_argument(argc, argv);
    struct ring_client *client;
    ring_members_destroy(job_connect(&client));
    json_t *record = client != NULL ? record_find_running(client, job) : NULL;
    int status;
    if (record == NULL || !record_check_plan(record))
        status = CTL_FAILED;
    else if (plan_kind_of(record) == JOB_SCATTER)
        status = ctl_fail("job %s is a scatter, and needs the ringctl that has its input", job);
    else if (record_is_sweep(record))
        status =
            ctl_fail("job %s is a sweep, which is always detached; use \"ringctl logs -f\"", job);
    else
        status = change(client, record);
    json_decref(record);
    ring_close(client);
    return status;
}

static int attach_main(int argc, char **argv)
{
    return change_hands(argc, argv, attach);
}

static int detach_main(int argc, char **argv)
{
    return change_hands(argc, argv, detach);
}

const struct ctl_command ctl_attach = {
    .name = "attach",
    .summary = "Take a job into the foreground",
    .usage = "JOB",
    .help =
        "Shows a running job's output, gives it standard input and signals, and exits with its\n"
        "status, as \"ringctl run\" does. The job now ends if this ringctl is killed; to look\n"
        "without that, use \"ringctl logs -f\".\n"
        "\n  ringctl attach solver\n",
    .run = attach_main,
};

const struct ctl_command ctl_detach = {
    .name = "detach",
    .summary = "Let a job go on without its ringctl",
    .usage = "JOB",
    .help = "The ringctl that has the job in the foreground exits with 0, and the job goes on. In\n"
            "the same terminal, press Ctrl-Z first.\n"
            "\n  ringctl detach solver\n",
    .run = detach_main,
};

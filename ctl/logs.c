/* ringctl logs: a job's output, from any node. */
#include "ctl/commands.h"
#include "ctl/job/viewer.h"
#include "ctl/queue/output.h"
#include "jobs/core/plan.h"

#define ALL_RANKS UINT64_MAX

static bool is_unwanted(void *context, const struct tail *tail, const struct frame *frame)
{
    (void)tail;
    uint64_t rank = *(const uint64_t *)context;
    return rank != ALL_RANKS && frame->process != rank;
}

static int show(struct ring_client *client, json_t *record, bool follow, uint64_t rank)
{
    struct viewer viewer;
    follow &= !record_has_ended(record);
    viewer_open(&viewer, client, record, follow ? TAILS_ALL : TAILS_SO_FAR, "",
                &(struct viewer_hooks){ &rank, is_unwanted });
    viewer.tails.only = rank != ALL_RANKS ? plan_site_of(record, rank) : SIZE_MAX;
    while (!viewer_step(&viewer) && viewer.output.error == 0 && viewer.follower.hopeless == NULL)
        viewer_wait(&viewer, UINT64_MAX);
    viewer_end_lines(&viewer);
    viewer.due_ms = UINT64_MAX;
    while (!output_flush(&viewer.output))
        viewer_wait(&viewer, UINT64_MAX);

    int status = viewer.is_whole ? CTL_DONE : CTL_FAILED;
    if (viewer.output.error != 0)
        status = ctl_fail("cannot write the output: %s", strerror(viewer.output.error));
    else if (viewer.follower.hopeless != NULL)
        status = ctl_fail("cannot follow job %" PRIu64 ": %s", viewer.follower.job,
                          viewer.follower.hopeless);
    viewer_close(&viewer);
    return status;
}

static int logs_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "follow", no_argument, NULL, 'f' },
        { "rank", required_argument, NULL, 'r' },
        { "task", required_argument, NULL, 't' },
        { 0 },
    };
    bool follow = false;
    uint64_t rank = ALL_RANKS, task = OUTPUT_ALL_TASKS;
    for (int option; (option = ctl_option(argc, argv, "f", options)) != -1;) {
        if (option == 'f')
            follow = true;
        else if (option == 't')
            task = ctl_number("--task", optarg, 0, UINT32_MAX);
        else
            rank = ctl_number("--rank", optarg, 0, UINT32_MAX);
    }
    const char *job = record_argument(argc, argv);
    struct ring_client *client = ctl_connect();
    json_t *record = client != NULL ? record_find_own(client, job) : NULL;
    uint64_t count = unsigned_at(json_object_get(record, "plan"), "processes");
    int status;
    if (record == NULL || !record_check_plan(record))
        status = CTL_FAILED;
    else if (record_is_sweep(record) && rank != ALL_RANKS)
        status = ctl_fail("job %s has tasks, not ranks; use --task", job);
    else if (record_is_sweep(record) || task != OUTPUT_ALL_TASKS)
        status = output_of_tasks(client, record, follow, task);
    else if (rank != ALL_RANKS && rank >= count)
        status = ctl_fail("job %s has no rank %" PRIu64 "; its ranks are 0 to %" PRIu64, job, rank,
                          count - 1);
    else
        status = show(client, record, follow, rank);
    json_decref(record);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_logs = {
    .name = "logs",
    .summary = "Print a job's output",
    .usage = "JOB [-f] [--rank R | --task N]",
    .help =
        "Prints what a job has written so far, on the streams that it wrote to, with nothing\n"
        "added but a line on standard error at each restart. If some is missing, it says which,\n"
        "and exits with 1. A sweep's comes task by task, in order.\n\n"
        "  -f, --follow  go on until the job has ended\n"
        "  --rank R      only this process's\n"
        "  --task N      only this task's\n"
        "\n  ringctl logs -f solver\n",
    .run = logs_main,
};

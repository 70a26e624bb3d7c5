/* A sweep's output. */
#include "ctl/queue/output.h"

#include "ctl/ctl.h"
#include "ctl/job/follower.h"
#include "ctl/queue/harvest.h"

enum {
    LOOK_MS = 250, /* at a task that is followed while it runs */
};

/* Tasks whose output falls short for one reason. */
struct shortfall {
    uint64_t count;
    uint64_t first;
};

struct printing {
    struct harvest harvest;
    uint64_t next; /* the indexes that are left */
    uint64_t end;
    struct result begun; /* what has been printed of the next: `size` bytes of this attempt */
    struct shortfall lost, missing, cut;
};

static void note(const struct printing *printing, struct shortfall *shortfall)
{
    if (shortfall->count++ == 0)
        shortfall->first = harvest_number(&printing->harvest, printing->next);
}

static void print_frame(void *context, const struct frame *frame)
{
    (void)context;
    if (frame->type == AGENT_STDOUT) {
        fwrite(frame->payload.data, 1, frame->payload.size, stdout);
    } else if (frame->type == AGENT_STDERR) {
        fflush(stdout);
        fwrite(frame->payload.data, 1, frame->payload.size, stderr);
        fflush(stderr);
    }
}

static bool print_task(struct printing *printing)
{
    const struct result *result = &printing->harvest.tasks[printing->next].result;
    if (result->batch != printing->begun.batch || result->attempt != printing->begun.attempt) {
        if (printing->begun.size > 0)
            ctl_fail("task %" PRIu32 " has been started again", result->task);
        printing->begun = (struct result){ .batch = result->batch, .attempt = result->attempt };
    }
    return harvest_read(&printing->harvest, printing->next, &printing->begun.size, print_frame,
                        NULL);
}

/* With `waits`, it stops at the first task that has yet to end. */
static void print_tasks(struct printing *printing, bool waits)
{
    for (; printing->next < printing->end && !ferror(stdout); printing->next++) {
        enum task_state state = printing->harvest.states[printing->next];
        bool ended = state != TASK_QUEUED && state != TASK_RUNNING;
        if (harvest_has_result(&printing->harvest, printing->next) && !print_task(printing) &&
            ended)
            note(printing, &printing->cut);
        if (waits &&
            (!ended || (state == TASK_MISSING && printing->harvest.unreached.text[0] != '\0')))
            break;
        if (state == TASK_LOST || state == TASK_MISSING)
            note(printing, state == TASK_LOST ? &printing->lost : &printing->missing);
        printing->begun = (struct result){ 0 };
    }
    fflush(stdout);
}

static int report(const struct printing *printing, const struct shortfall *shortfall,
                  const char *why, const char *nodes)
{
    if (shortfall->count == 0)
        return CTL_DONE;
    struct error tasks;
    error_set(&tasks, "task %" PRIu64, shortfall->first);
    if (shortfall->count > 1)
        error_append(&tasks, " and %" PRIu64 " more", shortfall->count - 1);
    return ctl_fail("output of job %" PRIu64 " from %s is missing: %s%s",
                    record_number(printing->harvest.record), tasks.text, why, nodes);
}

static int report_all(const struct printing *printing)
{
    const char *nodes = printing->harvest.unreached.text;
    return report(printing, &printing->lost, "it was lost with its node; see \"ringctl retry\"",
                  "") |
           report(printing, &printing->missing,
                  nodes[0] != '\0'
                      ? "try again when these nodes are back: "
                      : "the nodes that kept it have left the ring, or needed the room",
                  nodes) |
           report(printing, &printing->cut,
                  "it gave way to newer output (job_output_mib), or the disk lost it", "");
}

/* One task is shown as it runs. Among several, an attempt that is dropped would leave its mark. */
static int follow_tasks(struct printing *printing, bool alone)
{
    struct follower follower;
    follower_open(&follower, printing->harvest.client, printing->harvest.record);
    while (printing->next < printing->end && !ferror(stdout) && follower.hopeless == NULL) {
        harvest_update(&printing->harvest, follower.record, alone);
        print_tasks(printing, !record_has_ended(follower.record));
        bool held_up = printing->harvest.states[printing->next] == TASK_MISSING;
        if (printing->next < printing->end)
            follower_wait(&follower, alone || held_up ? LOOK_MS : RING_FOREVER);
    }
    int status = follower.hopeless != NULL ? ctl_fail("cannot follow job %" PRIu64 ": %s",
                                                      follower.job, follower.hopeless)
                                           : CTL_DONE;
    follower_close(&follower);
    return status;
}

int output_of_tasks(struct ring_client *client, json_t *record, bool follow, uint64_t task)
{
    struct printing printing = { 0 };
    struct harvest *harvest = &printing.harvest;
    int status = harvest_open(harvest, client, record) == 0 ? CTL_DONE : CTL_FAILED;
    printing.next = task != OUTPUT_ALL_TASKS ? harvest_find(harvest, task) : 0;
    printing.end = task != OUTPUT_ALL_TASKS ? printing.next + 1 : harvest->count;
    if (status == CTL_DONE && printing.next == harvest->count) {
        status = ctl_fail("job %" PRIu64 " has no task %" PRIu64 "; see \"ringctl tasks\"",
                          record_number(record), task);
    } else if (status == CTL_DONE && follow) {
        status = follow_tasks(&printing, task != OUTPUT_ALL_TASKS);
    } else if (status == CTL_DONE) {
        harvest_update(harvest, record, true);
        print_tasks(&printing, false);
    }
    status |= report_all(&printing);
    harvest_close(harvest);
    return status;
}

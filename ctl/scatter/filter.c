/* Scatter with a command. Shares reach the agents as type-B messages, a window at a time, and all
 * nodes work at once. Output that comes before its turn waits in a temporary file. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/scatter/progress.h"
#include "ctl/scatter/scatter.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    MESSAGE_BYTES = 256 * 1024,
    SEND_TIMEOUT_MS = 60000,
};

struct part {
    bool fed; /* nothing more is to be sent */
    int spool;
    off_t spooled;
    off_t replayed;
};

struct filter {
    const struct shares *shares;
    struct job_world *world;
    struct part *parts; /* by rank, as the shares are */
    size_t head;        /* the share whose output is due */
    char channel[RING_CHANNEL_MAX + 1];
    struct progress progress;
    char block[MESSAGE_BYTES];
};

static void report(struct job_process *process, int status, const char *failure)
{
    struct job *job = process->world->job;
    const struct filter *filter = job->spec.hooks.context;
    const struct share *share = &filter->shares->each[process->rank];
    if (share->lines == 0)
        job_fail(job, status, "an empty share: %s", failure);
    else
        job_fail(job, status, "lines %" PRIu64 "-%" PRIu64 ": %s", share->first_line,
                 share->first_line + share->lines - 1, failure);
}

/* A share that fails leaves the others to finish, so that only its lines need doing again. */
static bool take_end(struct job_process *process, const char *failure)
{
    if (failure != NULL)
        report(process, process->status, failure);
    return true;
}

static int send_window(struct filter *filter, struct job_process *process, struct error *error)
{
    struct ring_client *client = process->world->job->client;
    const struct share *share = &filter->shares->each[process->rank];
    int result = 0;
    while (result == 0 && process->input_sent - process->input_taken < AGENT_INPUT_WINDOW) {
        off_t at = share->start + (off_t)process->input_sent;
        size_t size = MIN(sizeof filter->block, (size_t)(share->end - at));
        if (size == 0)
            break;
        result = shares_read(filter->shares, at, filter->block, size, error);
        if (result == 0 && ring_post(client, process->node->rank, filter->channel, filter->block,
                                     size, SEND_TIMEOUT_MS) < 0)
            result = error_set(error, "%s", ring_error_text());
        process->input_sent += size;
    }
    if (ring_flush(client, SEND_TIMEOUT_MS, NULL) < 0)
        result = error_set(error, "%s", ring_error_text());
    return result;
}

static void feed(struct filter *filter, struct job_process *process)
{
    struct part *part = &filter->parts[process->rank];
    const struct share *share = &filter->shares->each[process->rank];
    uint64_t size = (uint64_t)(share->end - share->start);
    if (!process->started || process->ended || part->fed)
        return;
    struct error error;
    if (process->input_taken == size) {
        /* Only now can the end, which takes the tunnel, not overtake the messages. */
        job_end_input(process);
        part->fed = true;
    } else if (process->input_sent < size &&
               process->input_sent - process->input_taken <= AGENT_INPUT_WINDOW / 2 &&
               send_window(filter, process, &error) < 0) {
        job_abandon(process, error.text);
    }
}

static void take_output(struct job_process *process, const struct bytes *data)
{
    struct job *job = process->world->job;
    struct filter *filter = job->spec.hooks.context;
    struct part *part = &filter->parts[process->rank];
    struct error error;
    if (job->stopping)
        return;
    if (process->rank == filter->head && part->replayed == part->spooled)
        output_write(&job->output, STDOUT_FILENO, data->data, data->size);
    else if (spool_append(&part->spool, data->data, data->size, &error) == 0)
        part->spooled += (off_t)data->size;
    else
        job_abort(job, CTL_FAILED, "%s", error.text);
}

static void close_spool(struct part *part)
{
    if (part->spool >= 0)
        close(part->spool);
    part->spool = -1;
}

static void replay(struct filter *filter, struct job *job)
{
    while (filter->head < filter->world->size && !output_is_full(&job->output) && !job->stopping) {
        struct part *part = &filter->parts[filter->head];
        if (part->replayed < part->spooled) {
            ssize_t size = pread(part->spool, filter->block, sizeof filter->block, part->replayed);
            if (size <= 0) {
                job_abort(job, CTL_FAILED, "cannot read a temporary file: %s", strerror(errno));
                return;
            }
            output_write(&job->output, STDOUT_FILENO, filter->block, (size_t)size);
            part->replayed += size;
        } else if (filter->world->processes[filter->head].ended) {
            close_spool(part);
            filter->head++;
        } else {
            return;
        }
    }
}

/* The bar gives way for good to anything else that reaches the terminal. */
static void show_progress(struct filter *filter, struct job *job)
{
    if (job->output.used[1] || (job->output.used[0] && isatty(STDOUT_FILENO))) {
        progress_hide(&filter->progress);
        return;
    }
    uint64_t taken = 0;
    for (size_t rank = 0; rank < filter->world->size; rank++)
        taken += filter->world->processes[rank].input_taken;
    progress_show(&filter->progress, taken);
    job->wake_at_ms = MIN(job->wake_at_ms, filter->progress.due_ms);
}

static void step(struct job *job)
{
    struct filter *filter = job->spec.hooks.context;
    if (filter->world == NULL)
        return;
    for (size_t rank = 0; rank < filter->world->size && !job->stopping; rank++)
        feed(filter, &filter->world->processes[rank]);
    replay(filter, job);
    show_progress(filter, job);
}

static int run(struct filter *filter, struct ring_client *client, const struct placement *placement,
               struct job_spec *spec)
{
    spec->hooks = (struct job_hooks){
        .context = filter,
        .step = step,
        .output = take_output,
        .ended = take_end,
    };
    struct job *job = job_create(client, spec);
    if (job == NULL)
        return CTL_FAILED;
    snprintf(filter->channel, sizeof filter->channel, "ringd.tools.scatter.%" PRIu64, job->number);
    struct bytes fields = { 0 };
    fields_add(&fields, "channel=%s", filter->channel);
    struct error error;
    filter->world = job_launch(job, placement, &fields, &error);
    bytes_clear(&fields);
    if (filter->world == NULL)
        job_abort(job, CTL_FAILED, "%s", error.text);
    return job_finish(job);
}

int scatter_filter(struct ring_client *client, const struct placement *placement,
                   const struct shares *shares, struct job_spec *spec)
{
    struct filter *filter = must(calloc(1, sizeof *filter));
    filter->shares = shares;
    filter->progress = progress_start((uint64_t)(shares->end - shares->start));
    filter->parts = must(calloc(placement->count, sizeof *filter->parts));
    for (size_t i = 0; i < placement->count; i++)
        filter->parts[i].spool = -1;

    int status = run(filter, client, placement, spec);
    progress_hide(&filter->progress);
    for (size_t i = 0; i < placement->count; i++)
        close_spool(&filter->parts[i]);
    free(filter->parts);
    free(filter);
    return status;
}

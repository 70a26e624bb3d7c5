/* Scatter with a command. Shares reach the agents as type-B messages, a window at a time, and all
 * nodes work at once. Output that comes before its turn waits in a temporary file. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/foreground.h"
#include "ctl/scatter/progress.h"
#include "ctl/scatter/scatter.h"
#include "jobs/protocol/frames.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    MESSAGE_BYTES = 256 * 1024,
    SEND_TIMEOUT_MS = 60000,
};

/* How far one share has got. */
struct part {
    uint64_t sent;
    uint64_t taken;
    bool input_ended;
    int early; /* a temporary file of output that came before its turn, or -1 */
    off_t stored;
    off_t replayed;
};

struct filter {
    struct foreground foreground;
    struct ring_client *client;
    const struct shares *shares;
    const struct job_world *world;
    struct part *parts; /* by rank, as the shares are */
    size_t head;        /* the share whose output is due */
    char channel[RING_CHANNEL_MAX + 1];
    struct progress progress;
    char block[MESSAGE_BYTES];
};

/* A share that fails leaves the others to finish, so that only its lines need doing again. */
static void label(struct filter *filter, const struct job_process *process)
{
    const struct share *share = &filter->shares->each[process->rank];
    char words[64] = "an empty share";
    if (share->lines > 0)
        snprintf(words, sizeof words, "lines %" PRIu64 "-%" PRIu64, share->first_line,
                 share->first_line + share->lines - 1);
    life_label(filter->foreground.life, process, words);
}

static int send_window(struct filter *filter, const struct job_process *process,
                       struct error *error)
{
    struct part *part = &filter->parts[process->rank];
    const struct share *share = &filter->shares->each[process->rank];
    int result = 0;
    while (result == 0 && part->sent - part->taken < AGENT_INPUT_WINDOW) {
        off_t at = share->start + (off_t)part->sent;
        size_t size = MIN(sizeof filter->block, (size_t)(share->end - at));
        if (size == 0)
            break;
        result = shares_read(filter->shares, at, filter->block, size, error);
        if (result == 0 && ring_post(filter->client, process->site->rank, filter->channel,
                                     filter->block, size, SEND_TIMEOUT_MS) < 0)
            result = error_set(error, "%s", ring_error_text());
        part->sent += size;
    }
    if (ring_flush(filter->client, SEND_TIMEOUT_MS, NULL) < 0)
        result = error_set(error, "%s", ring_error_text());
    return result;
}

static void send_input(struct filter *filter, const struct job_process *process)
{
    struct part *part = &filter->parts[process->rank];
    const struct share *share = &filter->shares->each[process->rank];
    uint64_t size = (uint64_t)(share->end - share->start);
    if (process->state != PROCESS_RUNNING || part->input_ended)
        return;
    struct error error;
    if (part->taken == size) {
        /* Only now can the end, which takes the tunnel, not overtake the messages. */
        coordinator_send_input(filter->foreground.coordinator, process, NULL, 0);
        part->input_ended = true;
    } else if (part->sent < size && part->sent - part->taken <= AGENT_INPUT_WINDOW / 2 &&
               send_window(filter, process, &error) < 0) {
        life_site_closed(filter->foreground.life, process->site, error.text);
    }
}

static void note_input_taken(void *context, const struct job_process *process, uint64_t size)
{
    struct filter *filter = context;
    filter->parts[process->rank].taken += size;
}

static void take_output(void *context, const struct job_process *process, const struct bytes *data)
{
    struct filter *filter = context;
    struct life *life = filter->foreground.life;
    struct part *part = &filter->parts[process->rank];
    struct error error;
    if (life->stopping)
        return;
    if (process->rank == filter->head && part->replayed == part->stored)
        output_write(&filter->foreground.output, STDOUT_FILENO, data->data, data->size);
    else if (temporary_append(&part->early, data->data, data->size, &error) == 0)
        part->stored += (off_t)data->size;
    else
        life_abort(life, CTL_FAILED, "%s", error.text);
}

static void close_early(struct part *part)
{
    if (part->early >= 0)
        close(part->early);
    part->early = -1;
}

static void replay(struct filter *filter)
{
    struct life *life = filter->foreground.life;
    struct output *output = &filter->foreground.output;
    while (filter->head < filter->world->size && !output_is_full(output) && !life->stopping) {
        struct part *part = &filter->parts[filter->head];
        if (part->replayed < part->stored) {
            ssize_t size = pread(part->early, filter->block, sizeof filter->block, part->replayed);
            if (size <= 0) {
                life_abort(life, CTL_FAILED, "cannot read a temporary file: %s", strerror(errno));
                return;
            }
            output_write(output, STDOUT_FILENO, filter->block, (size_t)size);
            part->replayed += size;
        } else if (filter->world->processes[filter->head].state == PROCESS_ENDED) {
            close_early(part);
            filter->head++;
        } else {
            return;
        }
    }
}

/* The bar gives way for good to anything else that reaches the terminal. */
static bool bar_has_given_way(const struct filter *filter)
{
    const struct output *output = &filter->foreground.output;
    return output->used[1] || (output->used[0] && isatty(STDOUT_FILENO));
}

static int on_progress_due(sd_event_source *timer, uint64_t now_us, void *context)
{
    (void)now_us;
    struct filter *filter = context;
    if (bar_has_given_way(filter))
        return 0;
    uint64_t taken = 0;
    for (size_t rank = 0; rank < filter->world->size; rank++)
        taken += filter->parts[rank].taken;
    progress_show(&filter->progress, taken);
    sd_event_source_set_time(timer, filter->progress.due_ms * 1000);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
    return 0;
}

static void step(void *context)
{
    struct filter *filter = context;
    if (filter->world == NULL)
        return;
    for (size_t rank = 0; rank < filter->world->size && !filter->foreground.life->stopping; rank++)
        send_input(filter, &filter->world->processes[rank]);
    replay(filter);
    if (filter->progress.shown && bar_has_given_way(filter))
        progress_hide(&filter->progress);
}

static void launch(struct filter *filter, const struct placement *placement)
{
    snprintf(filter->channel, sizeof filter->channel, "ringd.tools.scatter.%" PRIu64,
             filter->foreground.life->number);
    struct bytes fields = { 0 };
    fields_add(&fields, "channel=%s", filter->channel);
    filter->world = foreground_launch(&filter->foreground, placement, &fields);
    bytes_clear(&fields);
    if (filter->world == NULL)
        return;
    for (size_t rank = 0; rank < filter->world->size; rank++)
        label(filter, &filter->world->processes[rank]);
    /* The loop owns the timer. */
    if (filter->progress.due_ms != UINT64_MAX)
        sd_event_add_time(filter->foreground.loop, NULL, CLOCK_MONOTONIC,
                          filter->progress.due_ms * 1000, 1, on_progress_due, filter);
}

int scatter_filter(struct ring_client *client, const struct ring_members *members,
                   const struct placement *placement, const struct shares *shares,
                   const struct job_spec *spec)
{
    struct filter *filter = must(calloc(1, sizeof *filter));
    filter->client = client;
    filter->shares = shares;
    filter->progress = progress_start((uint64_t)(shares->end - shares->start));
    filter->parts = must(calloc(placement->count, sizeof *filter->parts));
    for (size_t i = 0; i < placement->count; i++)
        filter->parts[i].early = -1;

    const struct foreground_filter hooks = { filter, step, take_output, note_input_taken };
    int status = CTL_FAILED;
    if (foreground_open(&filter->foreground, client, members, spec, &hooks) == 0) {
        launch(filter, placement);
        status = foreground_finish(&filter->foreground);
    }
    progress_hide(&filter->progress);
    for (size_t i = 0; i < placement->count; i++)
        close_early(&filter->parts[i]);
    free(filter->parts);
    free(filter);
    return status;
}

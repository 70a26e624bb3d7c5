/* A job's output and record in one event loop. */
#include "ctl/job/viewer.h"

#include <stdarg.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "jobs/core/plan.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    PROCESSES_MAX = 1 << 24, /* a higher number comes of a damaged log */
    PROMPT_MS = 50,          /* after which an unfinished line is shown */
    /* So much at once is taken for a full buffer. */
    BUFFER_BYTES = 4096,
};

void viewer_say(struct viewer *viewer, const char *format, ...)
{
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&words, format, arguments);
    va_end(arguments);
    char *line = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&line, &size));
    fprintf(out, "%s: ", ctl_program());
    text_print_safe(out, words.text, strlen(words.text));
    fputs(viewer->raw ? "\r\n" : "\n", out);
    fclose(out);
    struct output_source source = { .fd = STDERR_FILENO };
    output_lines(&viewer->output, &source, line, size, false);
    free(line);
}

static struct output_source *sources_of(struct viewer *viewer, const struct tail *tail,
                                        uint32_t process)
{
    struct output_source *pair = table_at(&viewer->sources, process);
    if (pair == NULL) {
        pair = must(calloc(2, sizeof *pair));
        if (viewer->style == STYLE_RANKS)
            snprintf(pair->prefix, sizeof pair->prefix, "[%" PRIu32 "] ", process);
        else if (viewer->style != STYLE_PLAIN)
            snprintf(pair->prefix, sizeof pair->prefix, "%s: ", tail->node);
        pair[1] = pair[0];
        pair[0].fd = STDOUT_FILENO;
        pair[1].fd = STDERR_FILENO;
        table_put(&viewer->sources, process, pair);
    }
    return pair;
}

static void end_lines(struct viewer *viewer, size_t process)
{
    struct output_source *pair = table_at(&viewer->sources, process);
    for (size_t i = 0; pair != NULL && i < 2; i++)
        output_end(&viewer->output, &pair[i]);
}

static void tell_restart(struct viewer *viewer, const char *cause, size_t size)
{
    viewer->restarts++;
    viewer_say(viewer, "job %" PRIu64 ": attempt %zu of %lld ended: %.*s", viewer->follower.job,
               viewer->restarts, number_at(viewer->follower.record, "restarts") + 1, (int)size,
               cause);
}

void viewer_tell_restarts(struct viewer *viewer, uint64_t attempt)
{
    const json_t *ended = json_object_get(viewer->follower.record, "attempts");
    while (viewer->restarts < json_array_size(ended) && viewer->restarts + 1 < attempt) {
        const char *cause = text_at(json_array_get(ended, viewer->restarts), "cause");
        tell_restart(viewer, cause, strlen(cause));
    }
}

/* The log may be ahead of the record. A lost node's last lines have no end. */
static void begin_attempt(struct viewer *viewer, const struct frame *frame)
{
    if (frame->process <= viewer->attempt)
        return;
    viewer->attempt = frame->process;
    for (size_t i = 0; i < viewer->sources.count; i++)
        end_lines(viewer, i);
    viewer_tell_restarts(viewer, frame->process);
    if (viewer->restarts + 2 == frame->process)
        tell_restart(viewer, frame->payload.data, frame->payload.size);
}

void viewer_end_lines(struct viewer *viewer)
{
    for (size_t i = 0; i < viewer->sources.count; i++)
        end_lines(viewer, i);
    viewer_tell_restarts(viewer, UINT64_MAX);
    if (viewer->style == STYLE_FOLDED)
        fold_end(&viewer->fold, json_object_get(viewer->follower.record, "nodes"), &viewer->output);
}

/* Showing a line early may break it. A person would rather see it; a program that reads exec's
 * lines, or the end of a full buffer, would rather have it whole. */
static bool may_be_prompt(const struct viewer *viewer, const struct output_source *source,
                          const struct bytes *data)
{
    return source->line.size > 0 && !viewer->output.verbatim &&
           (viewer->on_terminal[source->fd == STDERR_FILENO] ||
            (data->size < BUFFER_BYTES && plan_kind_of(viewer->follower.record) == JOB_RUN));
}

static void take_output(struct viewer *viewer, struct output_source *source,
                        const struct bytes *data)
{
    bool alone = number_at(json_object_get(viewer->follower.record, "plan"), "processes") == 1;
    bool goes_on = source->line.size > 0 && memchr(data->data, '\n', data->size) == NULL;
    output_lines(&viewer->output, source, data->data, data->size, alone);
    if (!may_be_prompt(viewer, source, data))
        source->show_ms = 0;
    else if (source->show_ms == 0 || !goes_on)
        source->show_ms = clock_deadline_ms(PROMPT_MS);
    if (source->show_ms != 0)
        viewer->show_ms = MIN(viewer->show_ms, source->show_ms);
}

/* While output waits for its reader, the rest of a line may only be held up. */
static void show_prompts(struct viewer *viewer, uint64_t now_ms)
{
    if (now_ms < viewer->show_ms)
        return;
    bool held_up = viewer->output.data.size >= BUFFER_BYTES;
    viewer->show_ms = UINT64_MAX;
    for (size_t i = 0; i < 2 * viewer->sources.count; i++) {
        struct output_source *pair = viewer->sources.items[i / 2];
        if (pair == NULL || pair[i % 2].show_ms == 0)
            continue;
        struct output_source *source = &pair[i % 2];
        if (held_up)
            source->show_ms = now_ms + PROMPT_MS;
        if (now_ms < source->show_ms) {
            viewer->show_ms = MIN(viewer->show_ms, source->show_ms);
        } else {
            output_lines(&viewer->output, source, "", 0, true);
            source->show_ms = 0;
        }
    }
}

static void on_logged(void *context, const struct tail *tail, const struct frame *frame)
{
    struct viewer *viewer = context;
    if (frame->type == AGENT_ATTEMPT)
        begin_attempt(viewer, frame);
    if (frame->process >= PROCESSES_MAX || viewer->hooks.hear(viewer->hooks.context, tail, frame))
        return;
    if (frame->type == AGENT_STDOUT && viewer->style == STYLE_FOLDED)
        fold_add(&viewer->fold, frame->process, &frame->payload, &viewer->output,
                 sources_of(viewer, tail, frame->process));
    else if (frame->type == AGENT_STDOUT || frame->type == AGENT_STDERR)
        take_output(viewer, &sources_of(viewer, tail, frame->process)[frame->type == AGENT_STDERR],
                    &frame->payload);
    else if (frame->type == AGENT_CLOSED)
        end_lines(viewer, frame->process);
}

static void on_told(void *context, struct tail *tail, const struct frame *frame)
{
    struct viewer *viewer = context;
    struct follower *follower = &viewer->follower;
    json_t *verdict = frame->type == AGENT_VERDICT ? frames_to_json(frame) : NULL;
    if (record_sites(verdict) != NULL) {
        json_decref(follower->record);
        follower->record = json_incref(verdict);
    }
    json_decref(verdict);
    viewer->hooks.hear(viewer->hooks.context, tail, frame);
}

static void on_missing(void *context, const struct tail *tail, const char *why)
{
    struct viewer *viewer = context;
    viewer->is_whole = false;
    viewer_say(viewer, "output of job %" PRIu64 " from %s is missing: %s", viewer->follower.job,
               tail->node, why);
}

static bool has_room(void *context)
{
    const struct viewer *viewer = context;
    return !output_is_full(&viewer->output);
}

void viewer_open(struct viewer *viewer, struct ring_client *client, json_t *record,
                 enum tails_extent extent, const char *token, const struct viewer_hooks *hooks)
{
    *viewer = (struct viewer){ .hooks = *hooks, .is_whole = true, .show_ms = UINT64_MAX };
    viewer->on_terminal[0] = isatty(STDOUT_FILENO);
    viewer->on_terminal[1] = isatty(STDERR_FILENO);
    viewer->output.verbatim = token[0] == '\0';
    if (!viewer->output.verbatim && plan_kind_of(record) == JOB_EXEC)
        viewer->style = STYLE_NODES;
    int result = sd_event_new(&viewer->loop);
    if (result < 0)
        exit(ctl_fail("cannot wait for events: %s", strerror(-result)));
    follower_open(&viewer->follower, client, record);
    viewer->tails = (struct tails){
        viewer->loop, client, { viewer, has_room, on_logged, on_told, on_missing },
        extent,       token,  .only = SIZE_MAX,
    };
}

void viewer_close(struct viewer *viewer)
{
    sd_event_source_disable_unref(viewer->daemon);
    tails_clear(&viewer->tails);
    follower_close(&viewer->follower);
    output_clear(&viewer->output);
    table_clear(&viewer->sources, free);
    sd_event_unref(viewer->loop);
}

bool viewer_step(struct viewer *viewer)
{
    const json_t *record = viewer->follower.record;
    uint64_t now_ms = clock_now_ms();
    viewer->due_ms = tails_step(&viewer->tails, record, now_ms);
    show_prompts(viewer, now_ms);
    viewer->due_ms = MIN(viewer->due_ms, viewer->show_ms);
    return tails_are_done(&viewer->tails) &&
           (viewer->tails.extent == TAILS_SO_FAR || record_has_ended(record));
}

/* The step that follows every wake-up does the work. */
static int on_daemon(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    (void)ready;
    (void)context;
    return 0;
}

/* Returns whether there is news. */
static bool follow(struct viewer *viewer)
{
    struct follower *follower = &viewer->follower;
    bool follows = viewer->tails.extent != TAILS_SO_FAR && follower->hopeless == NULL;
    if (follows && follower_wait(follower, 0))
        return true;
    if (!follows || !follower->has_daemon || viewer->connection != follower->connections)
        viewer->daemon = sd_event_source_disable_unref(viewer->daemon);
    viewer->connection = follower->connections;
    if (follows && !follower->has_daemon)
        viewer->due_ms = MIN(viewer->due_ms, clock_deadline_ms(FOLLOWER_RETRY_MS));
    else if (follows && viewer->daemon == NULL)
        sd_event_add_io(viewer->loop, &viewer->daemon, ring_socket_fd(follower->client), EPOLLIN,
                        on_daemon, NULL);
    return false;
}

void viewer_wait(struct viewer *viewer, uint64_t due_ms)
{
    output_watch(&viewer->output, viewer->loop);
    if (follow(viewer))
        return;
    int left_ms = clock_left_ms(MIN(due_ms, viewer->due_ms));
    int result = sd_event_run(viewer->loop, left_ms < 0 ? UINT64_MAX : (uint64_t)left_ms * 1000);
    if (result < 0)
        exit(ctl_fail("cannot wait for events: %s", strerror(-result)));
}

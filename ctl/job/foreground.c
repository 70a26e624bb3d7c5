/* A job in the foreground. */
#include "ctl/job/foreground.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/terminal.h"
#include "lib/base/clock.h"

enum {
    RECORD_RETRY_MS = 250,
    READER_PATIENCE_MS = 1000, /* once the job has been killed */
    GIVE_UP_MS = ORDER_GRACE_MS + LIFE_CLEAN_UP_MS + 3000,
};

static void tell_order(struct foreground *foreground)
{
    struct bytes payload = frames_from_json(foreground->order);
    tails_tell(&foreground->viewer.tails, FRAME(AGENT_STOP, .payload = payload));
    bytes_clear(&payload);
    foreground->record_ms = 0;
}

/* The agents in reach are told at once, and the rest through the registry. */
static void end_job(struct foreground *foreground, enum job_outcome outcome, int status,
                    const char *reason, int signal)
{
    if (foreground->order != NULL)
        return;
    foreground->order = must(order_to_end(outcome, status, reason, signal, ORDER_GRACE_MS));
    foreground->impatient_ms = MIN(foreground->impatient_ms, clock_deadline_ms(READER_PATIENCE_MS));
    foreground->give_up_ms = clock_deadline_ms(GIVE_UP_MS);
    tell_order(foreground);
}

void foreground_abort(struct foreground *foreground, const char *reason)
{
    end_job(foreground, OUTCOME_FAILED, JOBS_STATUS_FAILED, reason, SIGTERM);
}

static void kill_job(struct foreground *foreground, int number, const char *reason)
{
    end_job(foreground, OUTCOME_KILLED, JOBS_STATUS_SIGNALLED + number, reason,
            number == SIGINT || number == SIGQUIT ? number : SIGTERM);
}

static void interrupt(struct foreground *foreground)
{
    if (foreground->order == NULL) {
        kill_job(foreground, SIGINT, "interrupted");
        return;
    }
    json_object_set_new(foreground->order, "grace_ms", json_integer(0));
    tell_order(foreground);
    foreground->impatient_ms = 0;
    foreground->give_up_ms = MIN(foreground->give_up_ms, clock_deadline_ms(READER_PATIENCE_MS));
}

/* Let a blocked signal do what it does by default. */
static void suffer(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void suspend(struct tails *tails)
{
    tails_tell(tails, FRAME(AGENT_PAUSE, .number = 1));
    tails_drain(tails);
    suffer(SIGTSTP);
    tails_tell(tails, FRAME(AGENT_PAUSE, .number = 0));
}

static void pass_on(struct foreground *foreground, int number)
{
    struct tails *tails = &foreground->viewer.tails;
    tails_tell(tails, FRAME(AGENT_SIGNAL, .number = (uint64_t)number));
    for (size_t i = 0; i < tails->each.count; i++) {
        const struct tail *tail = tails->each.items[i];
        if (!tail->finished && !wire_is_open(&tail->wire))
            viewer_say(&foreground->viewer, "SIG%s does not get to %s, which is out of reach",
                       sigabbrev_np(number), tail->node);
    }
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    (void)source;
    struct foreground *foreground = context;
    int number = (int)info->ssi_signo;
    struct error reason;
    error_set(&reason, "ringctl got SIG%s", sigabbrev_np(number));
    foreground->interrupted |= number == SIGINT && info->ssi_code == SI_KERNEL;
    if (number == SIGUSR1 || number == SIGUSR2)
        pass_on(foreground, number);
    else if (number == SIGWINCH)
        tails_tell(&foreground->viewer.tails, FRAME(AGENT_RESIZE, .number = terminal_size()));
    else if (number == SIGTSTP)
        suspend(&foreground->viewer.tails);
    else if (number == SIGINT)
        interrupt(foreground);
    else
        kill_job(foreground, number, reason.text);
    return 0;
}

/* The loop owns the sources. What nohup or a shell has set to be ignored stays so, but for SIGINT,
 * which scripts send to what they have started with "&". */
static void take_over_signals(struct foreground *foreground)
{
    static const int numbers[] = { SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                   SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH };
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (numbers[i] == SIGWINCH
                ? !foreground->viewer.raw
                : action.sa_handler == SIG_IGN && numbers[i] != SIGINT && numbers[i] != SIGTERM)
            continue;
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, numbers[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        int result =
            sd_event_add_signal(foreground->viewer.loop, NULL, numbers[i], on_signal, foreground);
        if (result < 0)
            exit(ctl_fail("cannot watch signals: %s", strerror(-result)));
    }
}

static bool hear(void *context, const struct tail *tail, const struct frame *frame)
{
    struct foreground *foreground = context;
    const struct foreground_filter *filter = foreground->filter;
    input_hear(&foreground->input, tail, frame);
    return news_hear(&foreground->news, frame) ||
           (filter != NULL && filter->hooks.hear(filter->hooks.context, tail, frame));
}

static void open_all(struct foreground *foreground, struct ring_client *client, json_t *record,
                     enum tails_extent extent)
{
    foreground->record_ms = foreground->impatient_ms = foreground->give_up_ms = UINT64_MAX;
    foreground->news.viewer = &foreground->viewer;
    viewer_open(&foreground->viewer, client, record, extent, foreground->holder.token,
                &(struct viewer_hooks){ foreground, hear });
}

static void close_all(struct foreground *foreground)
{
    input_clear(&foreground->input);
    news_clear(&foreground->news);
    viewer_close(&foreground->viewer);
    json_decref(foreground->order);
}

static void open_streams(struct foreground *foreground, const struct job_spec *spec, size_t sites)
{
    if (foreground->filter != NULL)
        return;
    input_open(&foreground->input, spec->input == INPUT_ALL ? sites : 1,
               spec->input == INPUT_NONE || description_has_input(spec));
    foreground->warns_of_input = spec->limits.restarts > 0;
    foreground->mentions_input =
        spec->kind == JOB_EXEC && spec->input == INPUT_FIRST && sites > 1 && !isatty(STDIN_FILENO);
    foreground->viewer.style = spec->style;
    foreground->viewer.raw = spec->input == INPUT_TERMINAL;
}

/* The tails begin before the processes can, so that those wait for a slow reader from the start. */
int foreground_launch(struct foreground *foreground, struct ring_client *client,
                      const struct ring_members *members, const struct job_spec *spec,
                      const struct placement *placement, const json_t *labels,
                      const struct foreground_filter *filter)
{
    struct launch launch;
    int result = launch_prepare(&launch, client, members, spec, placement, labels);
    if (result == 0) {
        *foreground = (struct foreground){ .filter = filter, .holder = launch.holder };
        open_all(foreground, client, launch.record, TAILS_ALL);
        open_streams(foreground, spec, launch.site_count);
        for (size_t i = 0; i < launch.site_count; i++) {
            tails_adopt(&foreground->viewer.tails, launch.record, launch.sites[i].fd);
            launch.sites[i].fd = -1;
        }
        take_over_signals(foreground);
        result = launch_commit(&launch, client);
        if (result != 0)
            close_all(foreground);
        else if (foreground->viewer.raw)
            terminal_make_raw();
    }
    launch_clear(&launch);
    return result;
}

int foreground_attach(struct foreground *foreground, struct ring_client *client, json_t *record)
{
    *foreground = (struct foreground){ 0 };
    uint64_t job = record_number(record);
    if (holder_open(&foreground->holder, client, job) != 0)
        return -1;
    if (record_put(client, record_key(job, RECORD_HOLDER, ""),
                   json_pack("{ss}", "holder", foreground->holder.token)) != 0) {
        ctl_fail("cannot attach job %" PRIu64 ": %s", job, ring_error_text());
        return -1;
    }
    open_all(foreground, client, record, TAILS_RECENT);
    bool all_read = json_is_true(json_object_get(json_object_get(record, "plan"), "all_read"));
    input_open(&foreground->input, all_read ? json_array_size(record_sites(record)) : 1, false);
    take_over_signals(foreground);
    return 0;
}

static void check_output(struct foreground *foreground, uint64_t now_ms)
{
    struct viewer *viewer = &foreground->viewer;
    const struct follower *follower = &viewer->follower;
    struct error reason;
    if (viewer->output.error == EPIPE) {
        kill_job(foreground, SIGPIPE, "the reader of its output went away");
    } else if (viewer->output.error != 0) {
        error_set(&reason, "cannot write its output: %s", strerror(viewer->output.error));
        foreground_abort(foreground, reason.text);
    }
    if (strcmp(text_at(follower->record, "state"), "killed") == 0)
        foreground->impatient_ms = MIN(foreground->impatient_ms, now_ms + READER_PATIENCE_MS);
    viewer->output.impatient = now_ms >= foreground->impatient_ms;
}

static void record_own_order(struct foreground *foreground, uint64_t now_ms)
{
    const struct follower *follower = &foreground->viewer.follower;
    if (now_ms < foreground->record_ms)
        return;
    bool done = !record_is_running(follower->record) ||
                record_put(follower->client, record_key(follower->job, RECORD_KILL, ""),
                           json_incref(foreground->order)) == 0;
    foreground->record_ms = done ? UINT64_MAX : now_ms + RECORD_RETRY_MS;
}

static bool has_been_let_go(const struct foreground *foreground)
{
    const struct follower *follower = &foreground->viewer.follower;
    if (follower->entries == NULL || !record_is_running(follower->record))
        return false;
    struct record_source source = record_source_of(follower->job, follower->entries);
    char holder[RECORD_ID_SIZE];
    record_holder(&source, follower->record, holder);
    return strcmp(holder, foreground->holder.token) != 0;
}

/* Returns false once the job is over, or is no longer this ringctl's to wait for. */
static bool step(struct foreground *foreground, uint64_t *due_ms)
{
    struct viewer *viewer = &foreground->viewer;
    const struct foreground_filter *filter = foreground->filter;
    uint64_t now_ms = clock_now_ms();
    check_output(foreground, now_ms);
    record_own_order(foreground, now_ms);
    bool over = viewer_step(viewer);
    *due_ms = news_step(&foreground->news, now_ms);
    if (filter != NULL)
        over &= !filter->step(filter->hooks.context);
    uint64_t input_ms = input_step(&foreground->input, &viewer->tails);
    if (foreground->mentions_input && foreground->input.has_data) {
        const struct tail *first = viewer->tails.each.items[0];
        viewer_say(viewer,
                   "standard input goes only to %s; --stdin-all gives it to every node, and "
                   "--no-stdin to none",
                   first->node);
        foreground->mentions_input = false;
    }
    if (foreground->warns_of_input && foreground->input.has_data) {
        viewer_say(viewer, "warning: only the first attempt gets this standard input; redirect a "
                           "file to give it to each");
        foreground->warns_of_input = false;
    }
    *due_ms = MIN(*due_ms, input_ms);
    *due_ms = MIN(*due_ms, MIN(foreground->record_ms, foreground->give_up_ms));
    if (!viewer->output.impatient)
        *due_ms = MIN(*due_ms, foreground->impatient_ms);
    bool hopeless = viewer->follower.hopeless != NULL && record_is_running(viewer->follower.record);
    return !over && !hopeless && now_ms < foreground->give_up_ms && !has_been_let_go(foreground);
}

/* Say why the job is left to itself. Returns ringctl's exit status. */
static int take_leave(struct foreground *foreground)
{
    struct viewer *viewer = &foreground->viewer;
    const struct follower *follower = &viewer->follower;
    if (foreground->order != NULL) {
        viewer_say(viewer, "job %" PRIu64 ": %s; what is out of reach ends when it is back",
                   follower->job, text_at(foreground->order, "reason"));
    } else if (follower->hopeless != NULL) {
        viewer_say(viewer, "cannot follow job %" PRIu64 ": %s", follower->job, follower->hopeless);
    } else {
        viewer_say(viewer,
                   "job %" PRIu64 " goes on without this ringctl; see \"ringctl logs -f %" PRIu64
                   "\"",
                   follower->job, follower->job);
        return CTL_DONE;
    }
    return CTL_FAILED;
}

int foreground_finish(struct foreground *foreground)
{
    struct viewer *viewer = &foreground->viewer;
    for (uint64_t due_ms; step(foreground, &due_ms);)
        viewer_wait(viewer, due_ms);
    input_clear(&foreground->input);
    tails_drain(&viewer->tails);
    viewer_end_lines(viewer);
    const json_t *record = viewer->follower.record;
    int status = record_is_running(record) ? take_leave(foreground) : record_status(record);
    if (!record_is_running(record))
        news_conclude(&foreground->news);
    bool seen_end = !record_is_running(record) && status != CTL_DONE;

    /* The job may have ended well before its output could be written. */
    viewer->due_ms = UINT64_MAX;
    for (check_output(foreground, clock_now_ms()); !output_flush(&viewer->output);
         check_output(foreground, clock_now_ms()))
        viewer_wait(viewer, foreground->impatient_ms);
    check_output(foreground, clock_now_ms());
    if (foreground->order != NULL && !seen_end) {
        status = (int)number_at(foreground->order, "status");
        if (order_outcome(foreground->order) == OUTCOME_FAILED)
            ctl_fail("job %" PRIu64 ": %s", viewer->follower.job,
                     text_at(foreground->order, "reason"));
    }
    status = status == CTL_DONE && !viewer->is_whole ? CTL_FAILED : status;
    close_all(foreground);
    terminal_restore();
    /* Only so does a shell stop the loop or script that ringctl is in. */
    if (foreground->interrupted)
        suffer(SIGINT);
    return status;
}

int foreground_run(struct ring_client *client, const struct ring_members *members,
                   const struct job_spec *spec, const struct placement *placement)
{
    if (spec->detach)
        return launch_detached(client, members, spec, placement);
    struct foreground foreground;
    if (foreground_launch(&foreground, client, members, spec, placement, NULL, NULL) != 0)
        return CTL_FAILED;
    return foreground_finish(&foreground);
}

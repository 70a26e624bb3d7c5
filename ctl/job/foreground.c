/* A job in the foreground. */
#include "ctl/job/foreground.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "lib/base/text.h"

static void say(void *context, const char *words)
{
    struct foreground *foreground = context;
    char *line = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&line, &size));
    fputs("ringctl: ", out);
    text_print_safe(out, words, strlen(words));
    fputc('\n', out);
    fclose(out);
    struct output_source source = { .fd = STDERR_FILENO };
    output_lines(&foreground->output, &source, line, size, false);
    free(line);
}

static struct output_source *source_of(struct foreground *foreground,
                                       const struct job_process *process, int fd)
{
    struct output_source *pair = table_at(&foreground->sources, process->number);
    if (pair == NULL) {
        const char *prefix = foreground->life->kind == JOB_EXEC ? process->site->name : NULL;
        pair = must(calloc(2, sizeof *pair));
        pair[0] = (struct output_source){ .fd = STDOUT_FILENO, .prefix = prefix };
        pair[1] = (struct output_source){ .fd = STDERR_FILENO, .prefix = prefix };
        table_put(&foreground->sources, process->number, pair);
    }
    return &pair[fd == STDERR_FILENO];
}

static void take_output(void *context, const struct job_process *process, int fd,
                        const struct bytes *data)
{
    struct foreground *foreground = context;
    if (fd == STDOUT_FILENO && foreground->filter != NULL) {
        foreground->filter->output(foreground->filter->context, process, data);
        return;
    }
    /* A process that runs alone can show a prompt. */
    bool alone = foreground->life->shape.processes.count == 1;
    output_lines(&foreground->output, source_of(foreground, process, fd), data->data, data->size,
                 alone);
}

static void note_input_taken(void *context, const struct job_process *process, uint64_t size)
{
    struct foreground *foreground = context;
    if (foreground->filter != NULL)
        foreground->filter->input_taken(foreground->filter->context, process, size);
    else
        foreground->input.taken += size;
}

static void end_output(void *context, const struct job_process *process)
{
    struct foreground *foreground = context;
    output_end(&foreground->output, source_of(foreground, process, STDOUT_FILENO));
    output_end(&foreground->output, source_of(foreground, process, STDERR_FILENO));
}

static bool has_room(void *context)
{
    struct foreground *foreground = context;
    return !output_is_full(&foreground->output);
}

static void drop_output(void *context)
{
    struct foreground *foreground = context;
    foreground->output.impatient = true;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *life)
{
    (void)source;
    int number = (int)info->ssi_signo;
    struct error reason;
    error_set(&reason, "ringctl got SIG%s", sigabbrev_np(number));
    if (number == SIGINT)
        life_interrupt(life);
    else
        life_kill(life, number, reason.text);
    return 0;
}

static int take_over_signals(struct foreground *foreground, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    bool under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;
    const int numbers[FOREGROUND_SIGNALS] = { SIGINT, SIGTERM, under_nohup ? 0 : SIGHUP };
    for (size_t i = 0; i < FOREGROUND_SIGNALS && numbers[i] != 0; i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, numbers[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        int result = sd_event_add_signal(foreground->loop, &foreground->signals[i], numbers[i],
                                         on_signal, foreground->life);
        if (result < 0)
            return error_set(error, "cannot watch signals: %s", strerror(-result));
    }
    return 0;
}

static void allow_all_descriptors(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static int close_all(struct foreground *foreground)
{
    int status =
        foreground->coordinator != NULL ? coordinator_finish(foreground->coordinator) : CTL_FAILED;
    for (size_t i = 0; i < FOREGROUND_SIGNALS; i++)
        sd_event_source_disable_unref(foreground->signals[i]);
    input_clear(&foreground->input);
    output_clear(&foreground->output);
    table_clear(&foreground->sources, free);
    sd_event_unref(foreground->loop);
    return status;
}

static int prepare(struct foreground *foreground, struct ring_client *client,
                   const struct ring_members *members, const struct job_spec *spec,
                   struct error *error)
{
    const struct coordinator_hooks hooks = { foreground, say,      take_output, note_input_taken,
                                             end_output, has_room, drop_output };
    int result = sd_event_new(&foreground->loop);
    if (result < 0)
        return error_set(error, "cannot start a job: %s", strerror(-result));
    foreground->coordinator =
        coordinator_create(foreground->loop, client, members, spec, &hooks, error);
    if (foreground->coordinator == NULL)
        return -1;
    foreground->life = coordinator_life(foreground->coordinator);
    allow_all_descriptors();
    return take_over_signals(foreground, error);
}

int foreground_open(struct foreground *foreground, struct ring_client *client,
                    const struct ring_members *members, const struct job_spec *spec,
                    const struct foreground_filter *filter)
{
    *foreground = (struct foreground){ .filter = filter };
    struct error error;
    if (prepare(foreground, client, members, spec, &error) == 0)
        return 0;
    ctl_fail("%s", error.text);
    close_all(foreground);
    return -1;
}

const struct job_world *foreground_launch(struct foreground *foreground,
                                          const struct placement *placement,
                                          const struct bytes *fields)
{
    struct error error;
    const struct job_world *world =
        coordinator_launch(foreground->coordinator, placement, fields, &error);
    if (world == NULL)
        life_abort(foreground->life, CTL_FAILED, "%s", error.text);
    else if (foreground->filter == NULL)
        foreground->input = (struct input){ foreground->coordinator, .reader = world->processes };
    return world;
}

static void check_output(struct foreground *foreground)
{
    int cause = foreground->output.error;
    if (cause == EPIPE)
        life_kill(foreground->life, SIGPIPE, "the reader of its output went away");
    else if (cause != 0)
        life_abort(foreground->life, CTL_FAILED, "cannot write its output: %s", strerror(cause));
    foreground->output.error = 0;
}

/* Do what needs no waiting, and say what to wait for. Returns false once there is nothing. */
static bool step(struct foreground *foreground)
{
    check_output(foreground);
    if (foreground->filter != NULL)
        foreground->filter->step(foreground->filter->context);
    coordinator_step(foreground->coordinator);
    input_watch(&foreground->input, foreground->loop);
    return output_watch(&foreground->output, foreground->loop) || !life_is_over(foreground->life);
}

int foreground_finish(struct foreground *foreground)
{
    while (step(foreground)) {
        int result = sd_event_run(foreground->loop, UINT64_MAX);
        if (result < 0)
            exit(ctl_fail("cannot wait for events: %s", strerror(-result)));
    }
    return close_all(foreground);
}

int foreground_run(struct ring_client *client, const struct ring_members *members,
                   const struct job_spec *spec, const struct placement *placement)
{
    struct foreground foreground;
    if (foreground_open(&foreground, client, members, spec, NULL) < 0)
        return CTL_FAILED;
    foreground_launch(&foreground, placement, NULL);
    return foreground_finish(&foreground);
}

/* A job in the foreground: ringctl runs its coordinator, and stands between that and the terminal,
 * the signals and the standard streams. The job ends with it, however that happens. */
#ifndef CTL_JOB_FOREGROUND_H
#define CTL_JOB_FOREGROUND_H

#include "ctl/job/input.h"
#include "ctl/job/output.h"

/* For a command that handles the processes' input and standard output itself. */
struct foreground_filter {
    void *context;
    void (*step)(void *context); /* before each wait */
    void (*output)(void *context, const struct job_process *process, const struct bytes *data);
    void (*input_taken)(void *context, const struct job_process *process, uint64_t size);
};

enum {
    FOREGROUND_SIGNALS = 3,
};

struct foreground {
    sd_event *loop;
    struct coordinator *coordinator;
    struct life *life;
    const struct foreground_filter *filter; /* or NULL */
    struct input input;
    struct output output;
    struct table sources; /* by process: its two struct output_source */
    sd_event_source *signals[FOREGROUND_SIGNALS];
};

/* Create a job, and take over the signals. Borrows all but `members` until foreground_finish().
 * Returns 0, or -1 after reporting why not. */
int foreground_open(struct foreground *foreground, struct ring_client *client,
                    const struct ring_members *members, const struct job_spec *spec,
                    const struct foreground_filter *filter);

/* Start the job's command, as coordinator_launch() does. Returns NULL after aborting the job. */
const struct job_world *foreground_launch(struct foreground *foreground,
                                          const struct placement *placement,
                                          const struct bytes *fields);

/* Serve the job until it is over and its output is written. Returns ringctl's exit status. */
int foreground_finish(struct foreground *foreground);

/* All three, with no filter. */
int foreground_run(struct ring_client *client, const struct ring_members *members,
                   const struct job_spec *spec, const struct placement *placement);

#endif

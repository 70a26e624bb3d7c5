/* A job in the foreground: ringctl stands between it and the terminal, the signals and the standard
 * streams. The job ends if ringctl is killed, but not if that is only suspended or out of reach. */
#ifndef CTL_JOB_FOREGROUND_H
#define CTL_JOB_FOREGROUND_H

#include "ctl/job/input.h"
#include "ctl/job/launch.h"
#include "ctl/job/news.h"

/* For a command that handles the processes' input and standard output itself. */
struct foreground_filter {
    struct viewer_hooks hooks;
    /* Before each wait. Returns whether it has more to write. */
    bool (*step)(void *context);
};

struct foreground {
    struct viewer viewer;
    const struct foreground_filter *filter; /* or NULL */
    struct holder holder;
    struct input input;
    struct news news;

    json_t *order;         /* to end the job, once this ringctl has given one */
    uint64_t record_ms;    /* when to try to put that in the registry, or UINT64_MAX */
    uint64_t impatient_ms; /* when output stops waiting for its reader, or UINT64_MAX */
    uint64_t give_up_ms;   /* when ringctl stops waiting for the job's end, or UINT64_MAX */
    bool interrupted;      /* from the terminal */
    bool warns_of_input;   /* that a restart would lose */
    bool mentions_input;   /* once some has come, since only one of several nodes gets it */
};

/* Start a job; `labels` are as for launch_prepare(). Borrows the client and the filter. Returns 0,
 * or -1 after reporting why not. */
int foreground_launch(struct foreground *foreground, struct ring_client *client,
                      const struct ring_members *members, const struct job_spec *spec,
                      const struct placement *placement, const json_t *labels,
                      const struct foreground_filter *filter);

/* The same for a job that runs already, which this takes from whoever has it. */
int foreground_attach(struct foreground *foreground, struct ring_client *client, json_t *record);

/* End the job as failed, for something that has gone wrong here. */
void foreground_abort(struct foreground *foreground, const char *reason);

/* Serve the job until it is over and its output is written. Returns ringctl's exit status. */
int foreground_finish(struct foreground *foreground);

/* Start a job, and serve it unless it is to be detached. Returns ringctl's exit status. */
int foreground_run(struct ring_client *client, const struct ring_members *members,
                   const struct job_spec *spec, const struct placement *placement);

#endif

/* The part of a coordinator that serves a libringmpi program: it starts newcomers, and ends the job
 * if a member is lost. It does nothing until the program has called ringmpi_open(). */
#ifndef JOBS_COORDINATOR_ELASTIC_H
#define JOBS_COORDINATOR_ELASTIC_H

#include <systemd/sd-event.h>

#include "jobs/coordinator/spec.h"
#include "jobs/protocol/roster.h"

struct elastic_hooks {
    void *context;
    /* Start a world of the job's own command, with more fields. Returns NULL with an error. */
    const struct job_world *(*launch)(void *context, const struct placement *placement,
                                      const struct bytes *fields, struct error *error);
    /* The roster has been read, and shows members and no loss. */
    void (*members)(void *context, const struct roster *roster);
};

/* Unless `followed` is NULL, each node that is not among those gets a process when it joins. */
struct elastic *elastic_create(sd_event *loop, struct ring_client *client, struct life *life,
                               const struct ring_members *followed,
                               const struct elastic_hooks *hooks);

/* Also clears the roster of a job that has failed. Accepts NULL. */
void elastic_destroy(struct elastic *elastic);

/* The ring's members have changed. */
void elastic_take_view(struct elastic *elastic);

/* An order or news for this job came on JOBS_CHANNEL. */
void elastic_take_order(struct elastic *elastic, const char *op, const json_t *order);

void elastic_process_ended(struct elastic *elastic, const struct job_process *process,
                           const char *failure);

#endif

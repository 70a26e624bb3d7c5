/* From a job's spec to what the ring gets: its supply, its input and its record. */
#ifndef CTL_JOB_DESCRIPTION_H
#define CTL_JOB_DESCRIPTION_H

#include "ctl/job/options.h"
#include "jobs/protocol/supply.h"

/* The channel on which a scatter's input travels. */
void description_channel(uint64_t job, char channel[RING_CHANNEL_MAX + 1]);

/* Fill an empty supply with all that does not depend on the job's number. Returns 0, or -1 with an
 * error. */
int description_supply(struct supply *supply, const struct job_spec *spec, bool spans_nodes,
                       struct error *error);

/* Whether its set-up has all its standard input, as that of a job which may restart does for a
 * file. */
bool description_has_input(const struct job_spec *spec);

/* Read standard input for a job that is detached from the start. Returns 1 if that is all that it
 * gets, 0 if it is left open, or -1 after reporting why not. */
int description_input(const struct job_spec *spec, struct bytes *input);

/* A new record of so many processes, whose plan has no site yet. The second adds who starts it, and
 * when. */
json_t *description_record(const struct job_spec *spec, size_t processes);
void description_sign(json_t *record, uint64_t job, const struct ring_members *members);

/* Begin the report of a job with --trace-io. Returns 0, or -1 with an error. */
int description_mark_traced(struct ring_client *client, uint64_t job, const struct job_spec *spec,
                            struct error *error);

#endif

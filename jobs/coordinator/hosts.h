/* The hosts that a job was given, on which its spawned processes go unless they are told otherwise.
 *
 * The plan's "hosts" has {"rank", "slots", "max_slots"} for each, and without it they are the
 * ring's members, with a slot each. Its "universe" is MPI_UNIVERSE_SIZE, or else that is their
 * cores. */
#ifndef JOBS_COORDINATOR_HOSTS_H
#define JOBS_COORDINATOR_HOSTS_H

#include "jobs/coordinator/recorder.h"
#include "jobs/core/placement.h"

/* Go on round them, from where the running processes have got to. `loads` has how many each member
 * has been given already, and is kept up to date. Returns 0, or -1 with an error. */
int hosts_place(const struct recorder *recorder, const struct ring_members *members, size_t *loads,
                size_t count, struct placement *out, struct error *error);

/* A new array of the running processes on each member. */
size_t *hosts_count_loads(const struct job_shape *shape, const struct ring_members *members);

/* Give the job those of a list too, which must all be members. */
void hosts_add(struct recorder *recorder, const struct ring_members *members,
               const struct hostfile *list);

/* Where a list has what MPI_Get_processor_name returns, put the node's name. Of several nodes with
 * one host name, it is the one of rank `near`, or none. */
void hosts_rename(struct recorder *recorder, const struct ring_members *members, int near,
                  struct hostfile *list);

/* Returns 0 if it would have to ask the ring, and the recorder has resigned. */
size_t hosts_universe(struct recorder *recorder, const struct job_shape *shape);

#endif

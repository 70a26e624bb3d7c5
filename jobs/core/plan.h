/* A job's plan: the part of its record from which a coordinator begins. It has what the agents
 * cannot tell: the limits, the sites, the worlds, and what came of the sites that are closed.
 *
 * It is a JSON object with a "version". Others add members of their own, to it and to its worlds.
 */
#ifndef JOBS_CORE_PLAN_H
#define JOBS_CORE_PLAN_H

#include "jobs/core/life.h"
#include "jobs/core/placement.h"
#include "lib/base/bytes.h"

enum {
    PLAN_VERSION = 1,
};

const char *plan_kind_name(enum job_kind kind);
enum job_kind plan_kind_of(const json_t *record);

/* Make an object, at first empty, say how a life stands now. */
void plan_update(json_t *plan, const struct life *life);

/* The object for a world that has been in an update, or NULL. */
static inline json_t *plan_world(const json_t *plan, const struct job_world *world)
{
    return json_array_get(json_object_get(plan, "worlds"), world->number);
}

/* An item of a world's "programs": so many of its ranks start with these fields. */
json_t *plan_program(size_t count, const struct bytes *fields);

/* The plan's "hosts" have one item for each node: see jobs/coordinator/hosts.h. plan_hosts() makes
 * them from a hostfile whose hosts are all members. */
json_t *plan_hosts(const struct ring_members *members, const struct hostfile *file);
json_t *plan_find_host(const json_t *hosts, int rank);
void plan_add_host(json_t *hosts, int rank, unsigned slots, unsigned max_slots);

/* Whether it was started with --restart, and is no sweep. */
static inline bool plan_may_restart(const json_t *record)
{
    return number_at(record_plan(record), "restarts") > 0 && !record_is_sweep(record);
}

/* The number of the site of a process of the first world, or SIZE_MAX for any that may move. */
size_t plan_site_of(const json_t *record, uint64_t process);

/* Add words for the user to its "notes", unless they are there. The oldest give way. */
void plan_add_note(json_t *plan, json_t *words);

/* How many processes its latest attempt has placed at each site, by number. Free it. */
uint64_t *plan_count_by_site(const json_t *record);

enum {
    PLAN_NOTES_MAX = 64,
};

/* Give a queued job its sites, as capacity_take() made them, and its first world. */
void plan_grant(json_t *record, json_t *sites);

/* Begin a life from a record. Returns false if its plan is malformed or of a later version. Call
 * life_clear() either way. */
bool plan_restore(struct life *life, const json_t *record, const struct life_host *host);

#endif

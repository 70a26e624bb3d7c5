/* A coordinator's dealings with the registry: its lease, and the job's record. */
#ifndef JOBS_COORDINATOR_RECORDER_H
#define JOBS_COORDINATOR_RECORDER_H

#include "jobs/core/plan.h"
#include "jobs/protocol/roster.h"

struct recorder {
    struct ring_client *client; /* owns the lease */
    uint64_t job;
    uint64_t term;
    bool resigned; /* then every request fails at once */

    json_t *entries; /* all of the job's, as last seen */
    uint64_t revision;
    bool unread; /* they are news to the next recorder_follow() */
    json_t *lease;

    json_t *record; /* as it is to be */
    json_t *plan;   /* its */
    bool edited;    /* since it was written, beyond the changes that the life counts */
    uint64_t written_changes;
    uint64_t due_ms; /* of the next write, or 0 */
};

/* Returns whether it has the lease. Call recorder_close() either way. */
bool recorder_open(struct recorder *recorder, struct ring_client *client, uint64_t job,
                   const char *node, int pid);
void recorder_close(struct recorder *recorder);

void recorder_resign(struct recorder *recorder);

/* Pass on the result of a request, having resigned if it failed for want of the ring. */
int recorder_check(struct recorder *recorder, int result);

/* The ring's members; or NULL, having resigned, unless it works. */
struct ring_members *recorder_get_members(struct recorder *recorder);

/* Set a key for as long as the lease holds, with the flags of ring_registry_put(). */
int recorder_put(struct recorder *recorder, const char *key, json_t *value, unsigned flags);

/* Look, without waiting, whether the entries have changed. */
bool recorder_follow(struct recorder *recorder);

/* Write the record now, or resign. Returns which. `flags` may be RING_REGISTRY_SAVED. */
bool recorder_write(struct recorder *recorder, const struct life *life, unsigned flags);

/* Write it soon after it has changed, since a successor can find out the latest by itself. Returns
 * when to call again. */
uint64_t recorder_step(struct recorder *recorder, const struct life *life, uint64_t now_ms);

/* Write it for the last time. */
bool recorder_end(struct recorder *recorder, const struct life *life);

void recorder_add_world(struct recorder *recorder, const struct job_world *world);
void recorder_set_members(struct recorder *recorder, const struct roster *roster);

/* The record's "attempts" has {"attempt", "ended", "cause"} for each that has crashed. */
void recorder_end_attempt(struct recorder *recorder, const struct life *life, const char *cause);
void recorder_begin_attempt(struct recorder *recorder, const struct life *life);

/* Words in the plan's "troubles", for as long as they hold; "" for none of that kind. */
void recorder_set_trouble(struct recorder *recorder, const char *kind, const char *words);

/* Words for the user that belong in no site's log. */
void recorder_add_note(struct recorder *recorder, const char *words);

#endif

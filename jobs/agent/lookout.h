/* Watching for the files that match a job's --checkpoint, and judging when each is complete.
 *
 * That is once it has been renamed into place, or closed and then left alone. The kernel closes the
 * files of a process that dies too, so a closing just before a death does not count.
 *
 * Files are named by their paths from the job's directory, as escape_text() spells them. */
#ifndef JOBS_AGENT_LOOKOUT_H
#define JOBS_AGENT_LOOKOUT_H

#include <jansson.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* All zeros is one that watches nothing. */
struct lookout {
    struct bytes globs; /* fields "glob" */
    sd_event_source *source;
    json_t *folders; /* by inotify's number: a path that ends with '/', or "" */
    /* By name: its last "event", with its "mask" and "ms", and "removed". Once it has been closed,
     * also the "largest" size that it had then, and "since" when. */
    json_t *changes;
    uint64_t events;
    uint64_t read_ms; /* when it may be read again, or 0 */
    uint64_t look_ms; /* for new folders */
};

/* Watch from now on, by the set-up's fields "checkpoint". Returns 0, or -1 with an error. */
int lookout_open(struct lookout *lookout, sd_event *loop, const struct bytes *setup,
                 struct error *error);
void lookout_close(struct lookout *lookout);

/* Returns when to call again. */
uint64_t lookout_step(struct lookout *lookout, uint64_t now_ms);

/* A new object of the changes that are complete, and of the removals; or NULL if there is none of
 * the first. Lowers *due_ms to when there may be. */
json_t *lookout_gather(const struct lookout *lookout, uint64_t now_ms, uint64_t *due_ms);

static inline bool lookout_is_removal(const json_t *change)
{
    return json_is_true(json_object_get(change, "removed"));
}

/* Those have been dealt with, unless they have changed again. */
void lookout_forget(struct lookout *lookout, json_t *gathered);

/* The attempt is over; its first process died at `death_ms`. Stop watching, and move aside the
 * files that may be unfinished: with a `death_ms` of 0, all that have changed. Returns a new object
 * with their names. The rest are still to be gathered. */
json_t *lookout_conclude(struct lookout *lookout, uint64_t death_ms);

/* Move aside this user's files that match, were written after `since`, and have no entry in `kept`.
 * Returns how many there were. */
size_t lookout_move_strays(const struct bytes *setup, const json_t *kept, time_t since);

#endif

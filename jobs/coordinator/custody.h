/* Custody of a job's saves and checkpoint files: which count, and that each piece is at two sites.
 *
 * It works by *roll calls*. Every open site gets an AGENT_CALL and answers with its holdings; once
 * all have, the next call follows from those answers alone. So a successor needs only to ask.
 *
 * What counts is *kept*: {"serial", "time", "save": {"version", "pieces"}, "files": {NAME:
 * {"piece", "mode", "mtime"}}}. Each site has a copy, and the highest serial is the truth. A site
 * *offers* a new save or new files. They are kept once all their pieces are at two sites, and the
 * site hears so only after every site has that.
 *
 * A call has "kept", the "attempt", whether it is "restarting" and has "lost" a node, the pieces of
 * files that are "wanted", and "where" the save is. For one site it may have: pieces to "fetch", by
 * id, with their holders; "restore", before its processes start, and "strays_since" with it; the
 * offer that is now "saved" or "copied"; and the version of a save that is "refused". The first
 * call of a coordinator has nothing.
 *
 * An answer has the site's "pieces", "attempt", the attempt that it has "restored", any later
 * "kept", its offers "save" and "files", the files that were left "unfinished", whether it is
 * "busy" and "gathers" an offer, how many "failures" orders have met and the last "failure", and
 * any "trouble" with its own files. */
#ifndef JOBS_COORDINATOR_CUSTODY_H
#define JOBS_COORDINATOR_CUSTODY_H

#include "jobs/coordinator/tunnels.h"

/* Set the first, and leave the rest zero. */
struct custody {
    struct tunnels *tunnels;
    struct table each; /* by site */
    json_t *kept;      /* NULL until the first answers are in */
    json_t *holders;   /* by piece, as of the last answers: the numbers of its sites */
    json_t *wanted;    /* the pieces that are kept or on offer */
    json_t *proposed;  /* what the last answers would have had kept */

    uint64_t called;   /* the number of the latest call */
    uint64_t answered; /* and of the latest that all have answered */
    uint64_t called_ms;
    bool is_open;        /* that call is being answered */
    bool is_due;         /* another */
    uint64_t state;      /* of the life, as of that call */
    uint64_t state_call; /* the first call in that state */

    unsigned failures; /* in a row, to make a copy */
    struct error failure;
    uint64_t retry_ms; /* or 0 */
    bool is_alone;     /* set by the owner: the job has one site, and cannot have a spare */
};

void custody_clear(struct custody *custody);

/* Returns false for a frame that is not for it. */
bool custody_hear(struct custody *custody, const struct job_site *site, const struct frame *frame);

/* Have a call begin. Returns its number. */
uint64_t custody_call(struct custody *custody);

/* Returns when to call again. */
uint64_t custody_step(struct custody *custody, uint64_t now_ms);

/* Of a job that restarts: whether every site has cleared the last attempt away, and offers nothing.
 */
bool custody_is_cleared(const struct custody *custody);

/* Then, whether all that was kept is still to be had. Returns 0, or -1 with an error. */
int custody_check(const struct custody *custody, struct error *error);

/* Whether each site of this attempt's first processes has what they start from. */
bool custody_has_restored(const struct custody *custody);

#endif

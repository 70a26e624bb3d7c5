/* What an agent does by itself if the queue has granted its site: it claims and supplies that, and
 * if it is a batch, runs its tasks and reports to its warden. */
#ifndef JOBS_AGENT_GRANTED_H
#define JOBS_AGENT_GRANTED_H

#include "jobs/agent/runner.h"

/* All zeros is that of any other agent. */
struct granted {
    struct site *site;
    json_t *grant;
    bool is_batch;
    bool claimed;
    struct runner runner;
    uint64_t supply_ms; /* of the next try at supplying the site, or 0 if none is due */
    json_t *reported;
};

/* If the daemon's fields have a grant. The site is open, and its log has yet to be written to. */
void granted_open(struct granted *granted, struct site *site);

/* Take WARDEN_PRESENT. */
void granted_hear_warden(struct granted *granted, const json_t *detail);

/* The first comes before any frame is heard. Returns when to call again. */
uint64_t granted_step(struct granted *granted, uint64_t now_ms);

/* Send the warden the latest report, unless it has had that and is not `new`. */
void granted_report(struct granted *granted, struct wire *warden, bool is_new);

#endif

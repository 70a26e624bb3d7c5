/* Keeping a tunnel open to each site's agent, and telling the job's life what becomes of sites. */
#ifndef JOBS_COORDINATOR_TUNNELS_H
#define JOBS_COORDINATOR_TUNNELS_H

#include "jobs/coordinator/host.h"
#include "jobs/coordinator/recorder.h"

/* Set the first five, and leave the rest zero. */
struct tunnels {
    const struct coordinator_host *host;
    struct life *life;
    struct recorder *recorder;
    void (*before_loss)(void *context); /* a site may be about to be lost */
    void *context;

    struct table each;  /* by site */
    uint64_t census_ms; /* of the next look at the ring's members, or 0 while none is needed */
    bool quorate;       /* as of the last */
};

void tunnels_clear(struct tunnels *tunnels);

/* Dropped if the tunnel is not open. Whatever matters is made up for after the next report. */
void tunnels_send(struct tunnels *tunnels, const struct job_site *site, const struct frame *frame);
void tunnels_stop(struct tunnels *tunnels, const struct job_site *site);

/* Have every agent report again, with the requests that are still unanswered. */
void tunnels_ask_again(struct tunnels *tunnels);

/* Returns false for a frame that is not about the site as a whole. */
bool tunnels_hear(struct tunnels *tunnels, const struct job_site *site, const struct frame *frame);
void tunnels_lose(struct tunnels *tunnels, const struct job_site *site);

/* Open those that are due. Returns when to call again. */
uint64_t tunnels_step(struct tunnels *tunnels, uint64_t now_ms);

/* Whether any leads to a site that is not closed. */
bool tunnels_any_open(const struct tunnels *tunnels);

#endif

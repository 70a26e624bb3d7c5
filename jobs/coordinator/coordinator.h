/* A job's coordinator. It holds the job's lease, attaches to each site's agent, serves the
 * processes' PMI requests, keeps the record, and does what the job's life decides.
 *
 * It keeps nothing that the record and the agents cannot give its successor, and so has one answer
 * to all trouble with the ring: it *resigns*. It then gives up the lease, and serves only what
 * needs no ring, until a successor attaches. Its host has the clock and the tunnels. */
#ifndef JOBS_COORDINATOR_COORDINATOR_H
#define JOBS_COORDINATOR_COORDINATOR_H

#include "jobs/coordinator/host.h"

/* Take the job's lease. Borrows the client, and the host. Returns NULL if the job has ended, has
 * another coordinator, or cannot be read. */
struct coordinator *coordinator_create(struct ring_client *client, uint64_t job,
                                       const struct coordinator_host *host);
void coordinator_destroy(struct coordinator *self);

void coordinator_hear(struct coordinator *self, const struct job_site *site,
                      const struct frame *frame);

/* The site's tunnel has closed. */
void coordinator_lose(struct coordinator *self, const struct job_site *site);

/* Do what is due. Call it after every event, when the client's socket is readable, and by the time
 * that it returns. That is 0 once there is nothing more to do, but to send what is queued. */
uint64_t coordinator_step(struct coordinator *self, uint64_t now_ms);

bool coordinator_has_resigned(const struct coordinator *self);

#endif

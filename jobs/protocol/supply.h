/* Making new sites: an agent on each node, with the job's set-up and its copies.
 *
 * That comes before the sites are in the plan, so whatever goes wrong leaves nothing to take over.
 * An agent that no plan has is dismissed by its warden. */
#ifndef JOBS_PROTOCOL_SUPPLY_H
#define JOBS_PROTOCOL_SUPPLY_H

#include "jobs/protocol/gather.h"
#include "jobs/protocol/shipment.h"

/* All zeros is an empty one. */
struct supply {
    struct bytes setup; /* the fields of AGENT_SETUP */
    struct copy_list copies;
    struct shipment_watcher watcher;
    bool by_tunnels; /* as for a shipment, if it is deposited */
    bool tells;      /* its supplier tells the user of sites in namesakes, so their logs need not */
};

struct new_site {
    const struct ring_member *node;
    char id[RECORD_ID_SIZE];
    int fd;           /* a tunnel to its agent, for the caller to close */
    bool in_namesake; /* it runs in another directory of the same name as the caller's */
};

/* Make a site on each `node`, and wait until all are ready. Returns 0, or -1 with an error and no
 * site. */
int supply_sites(struct ring_client *client, uint64_t job, const struct supply *supply,
                 struct new_site *sites, size_t count, struct error *error);

/* Fill an empty supply from the fields of AGENT_SUPPLY. Returns 0, or -1 with an error. */
int supply_take_over(struct supply *supply, const struct bytes *fields, struct error *error);

void supply_clear(struct supply *supply);

/* A tunnel to a site's agent; or -1, with the reason in ring_error_text(). */
int supply_reach(struct ring_client *client, int rank, const char *id);

#endif

/* What coordinators need to know of this machine, kept in the registry: see RECORD_MACHINES. */
#ifndef DAEMON_JOBS_MACHINE_H
#define DAEMON_JOBS_MACHINE_H

#include "daemon/clients/replica.h"
#include "daemon/jobs/offer.h"

struct machine {
    unsigned cores;
    struct offer offer; /* with nothing unset */
    bool by_account;    /* job_user is "submitter" */
    bool compared;      /* with the other members', since an entry or the view last changed */
    char dissenter[NODE_NAME_SIZE]; /* the first of those whose is "daemon", or "" */
    bool full_disk;
    uint64_t due_ms; /* of the next look at its entry */
};

void machine_open(struct machine *machine, const struct offer *offer, bool by_account);

/* Mend the entry if it is due, and absent or stale. Only while this node's copy is the ring's. */
void machine_step(struct machine *machine, struct replica *replica, uint64_t now_ms);

void machine_warn(const struct machine *machine, json_t *warnings);

#endif

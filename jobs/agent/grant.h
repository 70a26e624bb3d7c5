/* A site that the queue has granted, whose agent supplies itself from the job's deposits.
 *
 * A warden starts an agent for such a site whenever it has none. So that nothing runs twice, each
 * first writes its id under its first slot, in the file "started" in the state directory:
 * GRANT_HEADER and then one id for each slot, all padded to RECORD_ID_SIZE with zeros. */
#ifndef JOBS_AGENT_GRANT_H
#define JOBS_AGENT_GRANT_H

#include "jobs/protocol/deposit.h"

#define GRANT_HEADER "ringstarted1"

enum grant_claim {
    GRANT_CLAIMED,
    GRANT_SPENT, /* an earlier agent has had it */
    GRANT_FAILED,
};

/* The grant is as a warden's host gets it. There is an error unless it is claimed. */
enum grant_claim grant_claim(const struct bytes *node, const json_t *grant, struct error *error);

/* As deposit_get(), for an agent that has only the daemon's fields. `id` may be NULL. */
int grant_get_deposit(const struct bytes *node, const char *id, struct supply *supply,
                      struct error *error);

/* The same for one of a grant's deposits. If it has none of that name, the supply stays empty. */
int grant_get(const struct bytes *node, const json_t *grant, const char *name,
              struct supply *supply, struct error *error);

/* Add the fields of AGENT_SETUP that come of a grant. */
void grant_describe(const json_t *grant, struct bytes *setup);

#endif

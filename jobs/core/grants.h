/* A warden's part in the queue: it makes the sites that are granted on its node, and stands between
 * a batch's agent and the dealer. */
#ifndef JOBS_CORE_GRANTS_H
#define JOBS_CORE_GRANTS_H

#include "jobs/core/ward.h"

/* List the sites that are ready to be made. Returns when to look again. */
uint64_t grants_find(const struct warden_host *host, struct ward *ward, const json_t *record,
                     int self, uint64_t now_ms);

/* Write the report of a batch's agent, if it has one, until the registry has that. */
void grants_pass_report(const struct warden_host *host, uint64_t job, const json_t *site,
                        json_t *told, uint64_t now_ms);

/* Take note of whether an agent here may still be using slots that are no longer its own. */
void grants_check_stale(struct ward *ward, const json_t *record, const char *id, json_t *told,
                        uint64_t now_ms);

/* Start the agents of all that are listed, unless such an agent is in the way. */
void grants_make(const struct warden *warden, uint64_t now_ms);

#endif

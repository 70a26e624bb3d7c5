/* What the user sees while files go to the nodes. */
#ifndef CTL_JOB_SUPPLYING_H
#define CTL_JOB_SUPPLYING_H

#include "jobs/protocol/supply.h"

/* A watcher that draws a progress bar, for one shipment at a time. */
struct shipment_watcher supplying_bar(void);

/* supply_sites() with that bar. It also names the nodes that run the job in a mere namesake of the
 * current directory. */
int supplying_sites(struct ring_client *client, uint64_t job, struct supply *supply,
                    struct new_site *sites, size_t count, struct error *error);

#endif

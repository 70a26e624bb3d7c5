/* What PMIx's servers exchange: each process's addresses, and each server's share of a fence.
 *
 * Either is a post (jobs/coordinator/posts.h) of some process. For another job, which has another
 * coordinator, it is a hidden name too. */
#ifndef JOBS_PMIX_EXCHANGE_H
#define JOBS_PMIX_EXCHANGE_H

#include <pmix_server.h>

/* Post a client's addresses, once it has committed them. */
void exchange_offer(const pmix_proc_t *process);

/* Set the module's fence_nb, direct_modex, connect and disconnect. */
void exchange_serve(pmix_server_module_t *module);

#endif

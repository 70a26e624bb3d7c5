/* PMIx's spawn, as the request that MPICH would make. */
#ifndef JOBS_PMIX_SPAWN_H
#define JOBS_PMIX_SPAWN_H

#include <pmix_server.h>

/* Set the module's spawn. */
void spawn_serve(pmix_server_module_t *module);

#endif

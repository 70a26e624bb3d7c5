/* PMIx's published names, which are the ring's. Those that Open MPI uses for itself, to connect two
 * groups, are hidden: see RECORD_HIDDEN_NAME. So are ringd-pmix's own. */
#ifndef JOBS_PMIX_NAMES_H
#define JOBS_PMIX_NAMES_H

#include <pmix_server.h>

#include "jobs/pmix/agent.h"

/* These wait. The first returns false if the name is taken, and the second if it is absent. */
bool names_put_hidden(const char *name, const void *data, size_t size);
bool names_get_hidden(const char *name, struct bytes *data);

/* Set the module's publish, lookup and unpublish. */
void names_serve(pmix_server_module_t *module);

#endif

/* Finding a running job in the ring's registry. Failures are RINGMPI_ENOJOB or RINGMPI_ERING. */
#ifndef RINGMPI_DIRECTORY_H
#define RINGMPI_DIRECTORY_H

#include "lib/ring/ring.h"

/* The number of the one running job that has this name or number. */
int directory_find(struct ring_client *client, const char *name, uint64_t *job);

int directory_check_running(struct ring_client *client, uint64_t job);

#endif

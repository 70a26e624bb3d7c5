/* MPI's service names in the registry, and which of them one job has published. */
#ifndef JOBS_COORDINATOR_NAMES_H
#define JOBS_COORDINATOR_NAMES_H

#include <jansson.h>

#include "lib/ring/ring.h"

struct names {
    struct ring_client *client; /* owns the entries */
    uint64_t job;
    json_t *published; /* their keys */
};

void names_init(struct names *names, struct ring_client *client, uint64_t job);
void names_clear(struct names *names);

/* These return 0; or above 0 if the name is taken, another job's, or absent; or a RING_E* code. */
int names_publish(struct names *names, const char *service, const char *port, const char *node);
int names_unpublish(struct names *names, const char *service);

/* *port is for the caller to free, and NULL unless the result is 0. */
int names_look_up(const struct names *names, const char *service, char **port);

/* They would go with the connection, but perhaps not before the next job publishes them. Returns 0
 * or a RING_E* code. */
int names_withdraw_all(struct names *names);

#endif

/* The worlds that the PMIx library has been told of. PMIx calls them namespaces. */
#ifndef JOBS_PMIX_WORLDS_H
#define JOBS_PMIX_WORLDS_H

#include <pmix.h>
#include <pmix_server.h>
#include <sys/queue.h>

#include "jobs/pmix/agent.h"

/* It never changes, and lasts as long as the process. */
struct world {
    SLIST_ENTRY(world) link;
    pmix_nspace_t name;
    bool foreign;        /* another job's */
    json_t *description; /* as worlds_describe() in the coordinator gives it */
    uint32_t size;
    uint32_t *numbers; /* of its ranks, in their job. The library has each as a client's object */
    bool *local;       /* by rank: whether it is this server's client */
};

/* This site's job, node and directory. Call it first; the texts are borrowed. */
void worlds_open(uint64_t job, const char *node, const char *directory);

/* Tell the library of every world that has a process here. */
void worlds_register_local(void);

/* A world by its name, of which the library is told if need be; or NULL if there is none, or no
 * longer. Another job's must have been published. This may wait. */
const struct world *worlds_find(const char *name);

/* The same, but give another job some time to publish it. */
const struct world *worlds_await(const char *name);

bool worlds_is_own(const char *name);

/* The number of one of this server's clients, or AGENT_ANY_PROCESS. */
uint32_t worlds_number(const pmix_proc_t *process);

/* The name of the node of a rank. */
const char *worlds_node(const struct world *world, uint32_t rank);

/* Make a world of this job known to other jobs, until this one ends; and whether another's is. */
void worlds_publish(const char *name);
bool worlds_is_published(const struct world *world);

#endif

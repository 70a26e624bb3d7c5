/* Which member of the ring each process of a job runs on. */
#ifndef JOBS_CORE_PLACEMENT_H
#define JOBS_CORE_PLACEMENT_H

#include "jobs/core/hostfile.h"
#include "lib/base/error.h"
#include "lib/ring/ring.h"

enum {
    PLACEMENT_PROCESSES_MAX = 65536,
    PLACEMENT_EXCLUSION = '^',
};

struct placement {
    size_t count;                     /* processes; at least 1 */
    const struct ring_member **nodes; /* of each process in turn; they point into the members */
};

/* Set *index to the member that a name or an address stands for. Returns 0, or -1 with an error. */
int placement_find(const struct ring_members *members, const char *host, size_t *index,
                   struct error *error);

/* These return 0 and fill *out, to be released with placement_clear(), or return -1 with *out
 * empty and an error that names the cause and the remedy. */

/* Deal `count` processes, or with 0 one for each node, round the nodes of a SET in ring order. A
 * SET is a comma list of names, ranks and ranges of either, less those after a '^'
 * ("0-2,gpu[1-4],^gpu3"); NULL is every member. */
int placement_deal(const struct ring_members *members, const char *set, size_t count,
                   struct placement *out, struct error *error);

/* Place `count` processes, or with 0 one for each slot, as a hostfile says: each line in turn takes
 * as many as it has slots, and then again from the top, up to each host's max_slots. */
int placement_by_hostfile(const struct ring_members *members, const struct hostfile *file,
                          size_t count, struct placement *out, struct error *error);

/* placement_by_hostfile() of a list such as "a:2,b", called `origin`. */
int placement_by_list(const struct ring_members *members, const char *origin, const char *list,
                      size_t count, struct placement *out, struct error *error);

void placement_clear(struct placement *placement);

/* The placement as a host list, such as "a:2,b:1", for the caller to free. NULL if memory
 * runs out. */
char *placement_format(const struct placement *placement);

/* The members of an imagined ring that has just the hosts of a file, to place processes on
 * machines that are not there. Free the result with free(); it borrows the file's names. NULL if
 * memory runs out. */
struct ring_members *placement_imagine_ring(const struct hostfile *file);

/* A member's address without its port or brackets. */
void placement_member_host(const struct ring_member *member, char *host, size_t size);

#endif

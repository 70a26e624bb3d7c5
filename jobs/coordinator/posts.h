/* Posts: values that a process leaves under a key, and that any process of the job may wait for.
 * ringd-pmix builds PMIx's fences and its exchange of addresses from them.
 *
 * A post is a memo, and waiting changes nothing, so a successor can serve both again. */
#ifndef JOBS_COORDINATOR_POSTS_H
#define JOBS_COORDINATOR_POSTS_H

#include <sys/queue.h>

#include "jobs/coordinator/tunnels.h"

enum {
    POSTS_BYTES_MAX = 64 * 1024 * 1024, /* of one process's, with their keys */
};

/* Set the first, and leave the rest zero. */
struct posts {
    struct tunnels *tunnels;
    struct table by_process;
    LIST_HEAD(, waiter) waiters;
};

/* Returns false beyond the limit. */
bool posts_add(struct posts *posts, const struct job_process *process, const char *key,
               const char *value);

/* Answer a request with the posts of a comma list of processes, in the same form, once all are
 * there. That of a process whose site has closed may be empty. */
void posts_await(struct posts *posts, const struct job_process *process, uint64_t request,
                 const char *key, const char *from);

/* Send the answers that are due. */
void posts_step(struct posts *posts);

void posts_clear(struct posts *posts);

#endif

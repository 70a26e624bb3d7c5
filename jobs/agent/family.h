/* Lists of processes by descent, as /proc has them at this moment. */
#ifndef JOBS_AGENT_FAMILY_H
#define JOBS_AGENT_FAMILY_H

#include <stddef.h>
#include <sys/types.h>

/* Both append to a list of `count` that has room for `room`, and return its new count. */

size_t family_add_children(pid_t *list, size_t count, size_t room, pid_t parent);

/* All that descend from those in the list. */
size_t family_add_descendants(pid_t *list, size_t count, size_t room);

#endif

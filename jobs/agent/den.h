/* A den is a directory in memory that is one site's own, for its saves or for Open MPI's files.
 *
 * Anyone may make a directory in /dev/shm, so a den's name ends in letters that nobody can foresee.
 * And logind empties /dev/shm of a person's files when they log out. So the launcher's unit has a
 * file system that only it sees, and names that in RINGD_DENS. */
#ifndef JOBS_AGENT_DEN_H
#define JOBS_AGENT_DEN_H

#include <limits.h>

/* `kind` is a word. Returns 0, or -1 with errno set. */
int den_make(char path[PATH_MAX], const char *kind, const char *site);

/* Remove those that a site's agent has left. */
void den_remove_all(const char *site);

#endif

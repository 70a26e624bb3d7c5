/* Which file a command's first word stands for. */
#ifndef JOBS_PROTOCOL_PROGRAM_H
#define JOBS_PROTOCOL_PROGRAM_H

#include <limits.h>

/* Search PATH for a name without a slash and then, as mpiexec does, the current directory. Always
 * sets `path`, of PATH_MAX bytes, to something with a slash, which may not exist. */
void program_find(const char *name, char *path);

#endif

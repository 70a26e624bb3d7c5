/* A hostfile on disk. jobs/core parses and obeys one, but opens no file. */
#ifndef JOBS_PROTOCOL_HOSTFILE_PATH_H
#define JOBS_PROTOCOL_HOSTFILE_PATH_H

#include "jobs/core/placement.h"

/* hostfile_parse() and placement_by_hostfile() of the file at `path`. */
int hostfile_read(const char *path, struct hostfile *out, struct error *error);
int placement_by_path(const struct ring_members *members, const char *path, size_t count,
                      struct placement *out, struct error *error);

#endif

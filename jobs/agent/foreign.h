/* Spotting a program that uses Open MPI. It would ignore PMI, and run as N copies of rank 0. */
#ifndef JOBS_AGENT_FOREIGN_H
#define JOBS_AGENT_FOREIGN_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Whether the program at `path` is linked to such a library; if so, `library` names it. */
bool foreign_mpi_linked(const char *path, char *library, size_t size);

/* The same for what a running process has loaded, which finds interpreters and wrappers too. */
bool foreign_mpi_loaded(pid_t pid, char *library, size_t size);

#endif

/* MPI's hints, as JSON objects of strings. */
#ifndef IOTRACE_HINTS_H
#define IOTRACE_HINTS_H

#include <jansson.h>
#include <mpi.h>
#include <stdbool.h>

/* New objects: the hints in `info`, which may be MPI_INFO_NULL, and those in effect for a file.
 * NULL if memory runs out. */
json_t *hints_of(MPI_Info info);
json_t *hints_in_effect(MPI_File file);

/* Whether `info` holds just these hints, found out with no allocation. False if `hints` is NULL,
 * or has bytes that had to be escaped. */
bool hints_match(MPI_Info info, json_t *hints);

#endif

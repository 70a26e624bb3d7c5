/* What MPI and the system say about a file that has just been opened. */
#ifndef IO_TRACE_OPENING_H
#define IO_TRACE_OPENING_H

#include <mpi.h>

#include "io/model/record.h"

/* Where one rank runs. */
struct opening_place {
    char node[256];
    char host[MPI_MAX_PROCESSOR_NAME];
    int pid;
};

void opening_find_place(struct opening_place *place);

/* A new record of the file that the program calls `name`, or NULL if memory runs out. */
struct io_record *opening_record(const char *name, json_t *hints,
                                 const struct opening_place *places, int ranks);

#endif

/* Turning an MPI filetype into the model's view. */
#ifndef IO_TRACE_DECODE_H
#define IO_TRACE_DECODE_H

#include <mpi.h>

#include "io/model/view.h"

enum {
    DECODE_DEPTH_MAX = 1000, /* constructors within constructors */
};

/* A new view, or NULL if the type is too large or too deep, or memory runs out. */
struct io_view *decode_view(int64_t displacement, MPI_Datatype filetype);

/* Release a type that MPI handed out, which may be a predefined one. */
void decode_release(MPI_Datatype type);

#endif

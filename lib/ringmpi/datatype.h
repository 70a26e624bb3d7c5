/* Datatypes that step through memory the way that C arrays do. */
#ifndef RINGMPI_DATATYPE_H
#define RINGMPI_DATATYPE_H

#include "lib/ringmpi/ringmpi.h"

struct datatype_shape {
    size_t size;   /* bytes of data in one item */
    size_t extent; /* bytes from one item to the next */
};

/* Measure a type, and refuse one whose items could not lie side by side in an array. */
int datatype_measure(MPI_Datatype type, struct datatype_shape *shape);

/* Make the committed type of one column of a row-major matrix, resized so that the next item is
 * the next column. The caller frees *column. */
int datatype_column(MPI_Datatype element, size_t extent, size_t rows, size_t columns,
                    MPI_Datatype *column);

#endif

/* The files of pieces, as memory. Saves take turns with the same files, and mapping one costs about
 * as much as filling it, so each stays mapped. Between saves it is shut, against stray pointers. */
#ifndef RINGMPI_MAPPINGS_H
#define RINGMPI_MAPPINGS_H

#include <stddef.h>

/* All zeros is none. */
struct mappings {
    struct mapping *first;
};

/* A whole file of this size, which is above 0, to write to. Returns NULL with errno set. */
void *mappings_open(struct mappings *mappings, int fd, size_t size);

/* After a save: shut those that it has opened, and drop those that the last did not use either. */
void mappings_shut(struct mappings *mappings);

void mappings_clear(struct mappings *mappings);

#endif

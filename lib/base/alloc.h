/* Allocation in ringd's programs, where running out of memory is fatal: the ring survives a node's
 * death, and could not rely on one that goes on with half its state. A job ends as after any other
 * loss. Not for the libraries, which never exit. */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include <err.h>
#include <stdlib.h>

static inline void *must(void *allocated)
{
    if (allocated == NULL) {
        warnx("out of memory");
        _Exit(EXIT_FAILURE);
    }
    return allocated;
}

#endif

/* Allocation in the daemon, where running out of memory is fatal: the ring survives a node's
 * death, and could not rely on a node that goes on with half its state. */
#ifndef CORE_ALLOC_H
#define CORE_ALLOC_H

#include <stdlib.h>

static inline void *must(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

#endif

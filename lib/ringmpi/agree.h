/* The step that makes one caller's mistake everyone's error, before any data moves. */
#ifndef RINGMPI_AGREE_H
#define RINGMPI_AGREE_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/ringmpi/ringmpi.h"

enum {
    AGREE_FACTS_MAX = 6,
};

/* A number on which the callers that know it must agree, and which the others learn. */
struct fact {
    const char *name; /* completes "the callers disagree on ..." */
    bool known;
    uint64_t value;
};

/* Collective over an intracommunicator or both groups of an intercommunicator. `result` is 0 or
 * what fail() last returned here. Every caller returns the same: the failure of the lowest rank
 * that has one, with its text; RINGMPI_EINVAL if a fact has two values; or else 0, and then every
 * fact that anyone knew is known to all. */
int agree_on(MPI_Comm comm, int result, struct fact *facts, size_t fact_count);

/* The same with no facts. */
static inline int agree(MPI_Comm comm, int result)
{
    int common = agree_on(comm, result, NULL, 0);
    return common ? common : result;
}

/* The same, or RINGMPI_ETIMEOUT if some member has not called within `timeout_ms`. */
int agree_within(MPI_Comm comm, int result, int timeout_ms);

#endif

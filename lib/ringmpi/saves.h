/* A process's part in its job's saves; see jobs/protocol/piece.h. */
#ifndef RINGMPI_SAVES_H
#define RINGMPI_SAVES_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/ringmpi/mappings.h"
#include "lib/ringmpi/presence.h"

/* All zeros is that of a process whose saves protect nothing. */
struct saves {
    const char *directory; /* its site's, or NULL */
    uint64_t version;      /* of the latest that it has taken part in */
    uint64_t start;        /* of the one that its attempt starts from, which has */
    int pieces;            /* so many; or 0 */
    struct mappings mappings;
};

/* Not collective. Returns 0 or a RINGMPI_E* code. */
int saves_open(struct saves *saves, const struct presence *presence, bool is_newcomer);

/* A new reference to the agent's word on where the pieces are; or NULL, with errno set. */
json_t *saves_read_where(const struct saves *saves);

/* When that has failed. Returns an error, with errno's words. */
int saves_fail_to_read(const struct saves *saves);

#endif

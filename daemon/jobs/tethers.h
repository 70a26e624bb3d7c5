/* Tethers: what the registry is told when a process has died. See jobs/core/record.h.
 *
 * A tether is a listening socket, named after its key, which only that process holds. A dead one
 * keeps its name until the registry agrees, so no daemon's death can lose the news. */
#ifndef DAEMON_JOBS_TETHERS_H
#define DAEMON_JOBS_TETHERS_H

#include "daemon/clients/replica.h"
#include "daemon/jobs/sockets.h"

/* Set the first two, and leave the rest zero. */
struct tethers {
    struct sockets *sockets;
    struct replica *replica;
    json_t *dead;    /* by name: since when the registry has needed nothing, or 0 */
    bool reconciled; /* this node's entries have been compared with its sockets */
};

/* Answer a REQUEST_TETHER. */
void tethers_serve(struct tethers *tethers, struct local_client *client);

void tethers_note_death(struct tethers *tethers, const char *name);

/* Tell the registry what it lacks. Only while this node's copy is the ring's. */
void tethers_step(struct tethers *tethers, uint64_t now_ms);

void tethers_close(struct tethers *tethers);

#endif

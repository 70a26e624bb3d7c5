/* Sealing what daemons say to each other in the ring's order, since every client can read the
 * spools.
 *
 * The key is the ring's. While that is replaced, every member has the next before any uses it, and
 * each remembers the last for what is still on its way. */
#ifndef DAEMON_CLIENTS_ENVELOPE_H
#define DAEMON_CLIENTS_ENVELOPE_H

#include "daemon/net/key.h"
#include "lib/base/bytes.h"

/* Set the first two, and leave the rest zero. */
struct envelopes {
    const struct ring_key *key;
    const struct ring_key *next_key;
    struct ring_key known[2]; /* the ring's as last seen, and the one before */
};

/* Call it after each event, so that no key is missed. */
void envelopes_note_key(struct envelopes *envelopes);

/* Both append to `out`. The second returns false if it has no key that opens the bytes. */
void envelopes_seal(const struct envelopes *envelopes, const void *data, size_t size,
                    struct bytes *out);
bool envelopes_open(const struct envelopes *envelopes, const void *data, size_t size,
                    struct bytes *out);

#endif

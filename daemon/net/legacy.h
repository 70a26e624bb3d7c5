/* What takes the place of TLS with a peer below TLS_PROTOCOL, so that a ring can be upgraded node
 * by node. It goes when PROTOCOL_OLDEST reaches that level.
 *
 * Each hello has a fresh X25519 key. The session's keys are a hash, keyed by the shared secret, of
 * the Diffie-Hellman result and both hellos. So two later nodes that were each shown an earlier
 * level do not agree on them. Each record is a frame, sealed with ChaCha20-Poly1305. */
#ifndef DAEMON_NET_LEGACY_H
#define DAEMON_NET_LEGACY_H

#include "daemon/net/hello.h"
#include "daemon/net/key.h"
#include "lib/base/bytes.h"

enum {
    LEGACY_SEAL_BYTES = 16,
};

struct legacy_session {
    unsigned char private_key[32];
    struct legacy_direction {
        unsigned char key[32];
        uint64_t count;
    } sending, receiving;
};

/* Put a fresh public key in this end's hello. */
void legacy_offer(struct legacy_session *session, struct hello *own);

/* Derive the session's keys. Returns false if the peer's public key is degenerate. */
bool legacy_agree(struct legacy_session *session, const struct hellos *hellos, bool dialled,
                  const struct secret *secret);

/* Add a record to `out`. */
void legacy_seal(struct legacy_session *session, struct bytes *out, const void *bytes, size_t size);

/* Open a frame's body in place, and reduce its size to that of the record. */
bool legacy_unseal(struct legacy_session *session, struct bytes *body);

#endif

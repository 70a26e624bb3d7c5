/* The cryptography of a control connection, with no I/O.
 *
 * Each side sends a hello with a fresh X25519 key. The session's keys are a hash, keyed by the
 * shared secret, of the Diffie-Hellman result and both hellos. So only a holder of the secret can
 * make a record that opens, a recorded session is useless against a fresh hello, and a secret that
 * leaks later does not open old sessions. */
#ifndef DAEMON_NET_HANDSHAKE_H
#define DAEMON_NET_HANDSHAKE_H

#include <sodium.h>

#include "daemon/core/view.h"
#include "daemon/net/key.h"

enum hello_verdict {
    HELLO_GO_ON,
    HELLO_NO_COMMON_VERSION,
    HELLO_TOKEN_UNKNOWN,
    HELLO_TOKEN_USED,
    HELLO_TOKEN_EXPIRED,
    HELLO_NO_KEY_YET, /* the listener is itself still joining */
};

/* The same in every version, so that any two can tell each other that they differ. */
struct hello {
    char magic[8];
    uint16_t oldest;
    uint16_t newest;
    uint32_t verdict; /* the listener's */
    uint64_t label;   /* the dialler's token id, or 0 for the ring's key; the listener's ring id */
    unsigned char public_key[crypto_scalarmult_BYTES];
};

enum {
    RECORD_SEAL_BYTES = crypto_aead_chacha20poly1305_IETF_ABYTES,
};

struct handshake {
    struct hello own;
    unsigned char private_key[crypto_scalarmult_SCALARBYTES];
    unsigned char sending_key[crypto_aead_chacha20poly1305_IETF_KEYBYTES];
    unsigned char receiving_key[crypto_aead_chacha20poly1305_IETF_KEYBYTES];
    uint64_t sent;
    uint64_t received;
};

void handshake_begin(struct handshake *handshake, uint64_t label);

/* Whether these first bytes, however few, could begin a hello. */
bool hello_plausible(const void *bytes, size_t size);

bool hello_shares_version(const struct hello *hello);

/* Derive the session's keys. Returns false if the peer's public key is degenerate. */
bool handshake_finish(struct handshake *handshake, const struct hello *peer, bool dialled,
                      const struct secret *secret);

/* Seal `size` bytes into `size + RECORD_SEAL_BYTES` at `sealed`. */
void handshake_seal(struct handshake *handshake, unsigned char *sealed, const void *bytes,
                    size_t size);

/* Open a record in place, and reduce *size to that of its contents. */
bool handshake_open(struct handshake *handshake, unsigned char *record, size_t *size);

#endif

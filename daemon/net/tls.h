/* TLS 1.3 on a pre-shared key, between two queues of bytes. All that the supervisor asks of OpenSSL
 * is here.
 *
 * There is one way to connect: the key together with a fresh X25519 exchange, so a key that leaks
 * later opens no recorded session. There are no certificates, tickets or early data. The cipher is
 * ChaCha20-Poly1305, which unlike AES-GCM needs no new key however much a tunnel carries. No
 * close_notify is sent, since the end of a connection never means that something is complete. */
#ifndef DAEMON_NET_TLS_H
#define DAEMON_NET_TLS_H

#include "daemon/net/hello.h"
#include "daemon/net/key.h"
#include "lib/base/bytes.h"

enum {
    TLS_HANDSHAKE_MAX = 2048, /* bytes that a peer may send before it has proved the key */
};

struct tls;

/* Call it once, before the rest. Returns 0, or -1 if OpenSSL lacks something. */
int tls_init(struct error *error);

/* It consumes `in` and adds to `out`, which must outlive it. The hellos are the key's identity in
 * the handshake, and that is what authenticates them. */
struct tls *tls_create(bool dialled, const struct hellos *hellos, const struct secret *secret,
                       struct bytes *in, struct bytes *out);
void tls_destroy(struct tls *tls);

enum tls_state {
    TLS_WAITING, /* for more of the handshake */
    TLS_READY,   /* to send */
    /* The rest are final, and `out` may have an alert for the peer. */
    TLS_WRONG_KEY,
    TLS_TAMPERED, /* something was altered or replayed */
    TLS_MALFORMED,
};

/* Go on with the handshake, which a dialler's first call begins. A listener is ready half a round
 * trip before its peer's last word, but only a holder of the key can read what it sends. */
enum tls_state tls_shake(struct tls *tls);

/* Once it is ready: add to `plain` all that can be opened, and send. */
enum tls_state tls_receive(struct tls *tls, struct bytes *plain);
bool tls_send(struct tls *tls, const void *bytes, size_t size);

/* OpenSSL's words for the failure. */
const char *tls_failure(const struct tls *tls);

#endif

/* The handshake and records of the protocol levels before TLS. */
#include "daemon/net/legacy.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/frame.h"

void legacy_offer(struct legacy_session *session, struct hello *own)
{
    crypto_kx_keypair(own->legacy_key, session->private_key);
}

bool legacy_agree(struct legacy_session *session, const struct hellos *hellos, bool dialled,
                  const struct secret *secret)
{
    struct {
        unsigned char shared[crypto_scalarmult_BYTES];
        struct hellos hellos;
    } input = { .hellos = *hellos };
    const struct hello *peer = dialled ? &hellos->listener : &hellos->dialler;
    unsigned char keys[2][sizeof session->sending.key] = { { 0 } };
    bool sound = crypto_scalarmult(input.shared, session->private_key, peer->legacy_key) == 0 &&
                 crypto_generichash((unsigned char *)keys, sizeof keys, (unsigned char *)&input,
                                    sizeof input, secret->bytes, sizeof secret->bytes) == 0;
    memcpy(session->sending.key, keys[dialled], sizeof keys[0]);
    memcpy(session->receiving.key, keys[!dialled], sizeof keys[0]);
    sodium_memzero(keys, sizeof keys);
    sodium_memzero(&input, sizeof input);
    sodium_memzero(session->private_key, sizeof session->private_key);
    return sound;
}

struct nonce {
    unsigned char bytes[crypto_aead_chacha20poly1305_IETF_NPUBBYTES];
};

static struct nonce next_nonce(struct legacy_direction *direction)
{
    struct nonce nonce = { { 0 } };
    memcpy(nonce.bytes, &direction->count, sizeof direction->count);
    direction->count++;
    return nonce;
}

void legacy_seal(struct legacy_session *session, struct bytes *out, const void *bytes, size_t size)
{
    unsigned char *sealed = (unsigned char *)frame_reserve(out, size + LEGACY_SEAL_BYTES);
    struct nonce nonce = next_nonce(&session->sending);
    crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, bytes, size, NULL, 0, NULL, nonce.bytes,
                                              session->sending.key);
}

bool legacy_unseal(struct legacy_session *session, struct bytes *body)
{
    unsigned char *bytes = (unsigned char *)body->data;
    struct nonce nonce = next_nonce(&session->receiving);
    if (crypto_aead_chacha20poly1305_ietf_decrypt(bytes, NULL, NULL, bytes, body->size, NULL, 0,
                                                  nonce.bytes, session->receiving.key) != 0)
        return false;
    body->size -= LEGACY_SEAL_BYTES;
    return true;
}

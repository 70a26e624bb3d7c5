/* Sealing what daemons say to each other: a nonce, and libsodium's secret box. */
#include "daemon/clients/envelope.h"

#include <sodium.h>

#include "lib/base/util.h"

enum {
    OVERHEAD_BYTES = crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES,
};

static struct secret derive(const struct ring_key *key)
{
    struct secret secret;
    crypto_kdf_derive_from_key(secret.bytes, sizeof secret.bytes, 1, "envelope", key->secret.bytes);
    return secret;
}

void envelopes_note_key(struct envelopes *envelopes)
{
    if (envelopes->known[0].id == envelopes->key->id)
        return;
    envelopes->known[1] = envelopes->known[0];
    envelopes->known[0] = *envelopes->key;
}

void envelopes_seal(const struct envelopes *envelopes, const void *data, size_t size,
                    struct bytes *out)
{
    unsigned char *nonce = (unsigned char *)bytes_reserve(out, size + OVERHEAD_BYTES);
    randombytes_buf(nonce, crypto_secretbox_NONCEBYTES);
    struct secret secret = derive(envelopes->key);
    crypto_secretbox_easy(nonce + crypto_secretbox_NONCEBYTES, data, size, nonce, secret.bytes);
    sodium_memzero(&secret, sizeof secret);
    out->size += size + OVERHEAD_BYTES;
}

bool envelopes_open(const struct envelopes *envelopes, const void *data, size_t size,
                    struct bytes *out)
{
    const struct ring_key *keys[] = { envelopes->key, envelopes->next_key, &envelopes->known[0],
                                      &envelopes->known[1] };
    const unsigned char *nonce = data;
    bool opened = false;
    for (size_t i = 0; !opened && size > OVERHEAD_BYTES && i < COUNT_OF(keys); i++) {
        if (keys[i]->id == 0)
            continue;
        struct secret secret = derive(keys[i]);
        opened = crypto_secretbox_open_easy(
                     (unsigned char *)bytes_reserve(out, size), nonce + crypto_secretbox_NONCEBYTES,
                     size - crypto_secretbox_NONCEBYTES, nonce, secret.bytes) == 0;
        sodium_memzero(&secret, sizeof secret);
    }
    out->size += opened ? size - OVERHEAD_BYTES : 0;
    return opened;
}

/* The cryptography of a control connection. */
#include "daemon/net/handshake.h"

#include <string.h>

#include "lib/base/util.h"

static const char magic[8] = "ringd\r\n";

void handshake_begin(struct handshake *handshake, uint64_t label)
{
    *handshake = (struct handshake){
        .own = { .oldest = PROTOCOL_OLDEST, .newest = PROTOCOL_NEWEST, .label = label },
    };
    memcpy(handshake->own.magic, magic, sizeof magic);
    crypto_kx_keypair(handshake->own.public_key, handshake->private_key);
}

bool hello_plausible(const void *bytes, size_t size)
{
    return memcmp(bytes, magic, MIN(size, sizeof magic)) == 0;
}

bool hello_shares_version(const struct hello *hello)
{
    return hello->oldest <= PROTOCOL_NEWEST && hello->newest >= PROTOCOL_OLDEST;
}

bool handshake_finish(struct handshake *handshake, const struct hello *peer, bool dialled,
                      const struct secret *secret)
{
    struct {
        unsigned char shared[crypto_scalarmult_BYTES];
        struct hello dialler;
        struct hello listener;
    } input = {
        .dialler = dialled ? handshake->own : *peer,
        .listener = dialled ? *peer : handshake->own,
    };
    unsigned char keys[2][sizeof handshake->sending_key] = { { 0 } };
    bool sound = crypto_scalarmult(input.shared, handshake->private_key, peer->public_key) == 0 &&
                 crypto_generichash((unsigned char *)keys, sizeof keys, (unsigned char *)&input,
                                    sizeof input, secret->bytes, sizeof secret->bytes) == 0;
    memcpy(handshake->sending_key, keys[dialled], sizeof keys[0]);
    memcpy(handshake->receiving_key, keys[!dialled], sizeof keys[0]);
    sodium_memzero(keys, sizeof keys);
    sodium_memzero(&input, sizeof input);
    sodium_memzero(handshake->private_key, sizeof handshake->private_key);
    return sound;
}

struct nonce {
    unsigned char bytes[crypto_aead_chacha20poly1305_IETF_NPUBBYTES];
};

static struct nonce nonce_of(uint64_t count)
{
    struct nonce nonce = { { 0 } };
    memcpy(nonce.bytes, &count, sizeof count);
    return nonce;
}

void handshake_seal(struct handshake *handshake, unsigned char *sealed, const void *bytes,
                    size_t size)
{
    struct nonce nonce = nonce_of(handshake->sent++);
    crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, bytes, size, NULL, 0, NULL, nonce.bytes,
                                              handshake->sending_key);
}

bool handshake_open(struct handshake *handshake, unsigned char *record, size_t *size)
{
    struct nonce nonce = nonce_of(handshake->received++);
    if (crypto_aead_chacha20poly1305_ietf_decrypt(record, NULL, NULL, record, *size, NULL, 0,
                                                  nonce.bytes, handshake->receiving_key) != 0)
        return false;
    *size -= RECORD_SEAL_BYTES;
    return true;
}

/* AES-256-GCM for one direction of a link. OpenSSL's is over twice as fast as libsodium's. */
#include "daemon/engine/seal.h"

bool seal_init(struct seal *seal, const unsigned char key[LINK_KEY_BYTES], bool sending)
{
    *seal = (struct seal){ .cipher = EVP_CIPHER_CTX_new() };
    return seal->cipher &&
           EVP_CipherInit_ex(seal->cipher, EVP_aes_256_gcm(), NULL, key, NULL, sending);
}

void seal_close(struct seal *seal)
{
    EVP_CIPHER_CTX_free(seal->cipher);
    seal->cipher = NULL;
}

static bool run(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
                size_t size)
{
    unsigned char nonce[12] = { (unsigned char)type };
    uint64_t count = seal->counts[type]++;
    memcpy(nonce + 4, &count, sizeof count);
    unsigned char *secret = frame + clear_size;
    int written;
    return EVP_CipherInit_ex(seal->cipher, NULL, NULL, NULL, nonce, -1) &&
           EVP_CipherUpdate(seal->cipher, NULL, &written, frame, (int)clear_size) &&
           (size == clear_size ||
            EVP_CipherUpdate(seal->cipher, secret, &written, secret, (int)(size - clear_size)));
}

bool seal_apply(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
                size_t size)
{
    int written;
    return run(seal, type, frame, clear_size, size) &&
           EVP_CipherFinal_ex(seal->cipher, frame + size, &written) &&
           EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_AEAD_GET_TAG, SEAL_BYTES, frame + size);
}

bool seal_open(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
               size_t size)
{
    int written;
    return run(seal, type, frame, clear_size, size) &&
           EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_AEAD_SET_TAG, SEAL_BYTES, frame + size) &&
           EVP_CipherFinal_ex(seal->cipher, frame + size, &written);
}

/* AES-256-GCM by OpenSSL. */
#include <openssl/evp.h>

#include "daemon/engine/cipher.h"

static void destroy(void *state)
{
    EVP_CIPHER_CTX_free(state);
}

static void *create(const unsigned char key[CIPHER_KEY_BYTES])
{
    EVP_CIPHER_CTX *state = EVP_CIPHER_CTX_new();
    if (state && EVP_EncryptInit_ex(state, EVP_aes_256_gcm(), NULL, key, NULL))
        return state;
    destroy(state);
    return NULL;
}

static bool run(EVP_CIPHER_CTX *state, const struct cipher_text *text, bool encrypting)
{
    unsigned char *secret = text->bytes + text->clear_size;
    int secret_size = (int)(text->size - text->clear_size);
    int written;
    return EVP_CipherInit_ex(state, NULL, NULL, NULL, text->nonce, encrypting) &&
           EVP_CipherUpdate(state, NULL, &written, text->bytes, (int)text->clear_size) &&
           (secret_size == 0 || EVP_CipherUpdate(state, secret, &written, secret, secret_size));
}

static bool encrypt_text(void *state, const struct cipher_text *text)
{
    unsigned char *tag = text->bytes + text->size;
    int written;
    return run(state, text, true) && EVP_CipherFinal_ex(state, tag, &written) &&
           EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_GET_TAG, CIPHER_TAG_BYTES, tag);
}

static bool decrypt_text(void *state, const struct cipher_text *text)
{
    unsigned char *tag = text->bytes + text->size;
    int written;
    return run(state, text, false) &&
           EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_TAG, CIPHER_TAG_BYTES, tag) &&
           EVP_CipherFinal_ex(state, tag, &written);
}

const struct cipher cipher_openssl = { create, destroy, encrypt_text, decrypt_text };

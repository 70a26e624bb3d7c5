/* AES-256-GCM, from whichever library is faster on this machine. Both make the same bytes. */
#ifndef DAEMON_ENGINE_CIPHER_H
#define DAEMON_ENGINE_CIPHER_H

#include <stdbool.h>
#include <stddef.h>

enum {
    CIPHER_KEY_BYTES = 32,
    CIPHER_NONCE_BYTES = 12,
    CIPHER_TAG_BYTES = 16,
};

/* `size` bytes that are followed by their tag. The first `clear_size` are only authenticated. */
struct cipher_text {
    unsigned char nonce[CIPHER_NONCE_BYTES];
    unsigned char *bytes;
    size_t clear_size;
    size_t size;
};

struct cipher {
    /* Returns NULL if this library cannot serve. */
    void *(*create)(const unsigned char key[CIPHER_KEY_BYTES]);
    void (*destroy)(void *state);
    /* Both work in place. After a failure the bytes must not be used. */
    bool (*encrypt)(void *state, const struct cipher_text *text);
    bool (*decrypt)(void *state, const struct cipher_text *text);
};

/* Serves on every CPU. */
extern const struct cipher cipher_openssl;

/* Four times as fast as OpenSSL 3.0. It serves if the CPU has AES instructions for 512-bit vectors,
 * and the build had Intel's ipsec-mb. */
extern const struct cipher cipher_vector;

#endif

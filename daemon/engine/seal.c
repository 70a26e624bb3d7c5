/* The seals of one direction of a link. */
#include "daemon/engine/seal.h"

static_assert((int)LINK_KEY_BYTES == CIPHER_KEY_BYTES, "a link's key is the cipher's");

bool seal_init(struct seal *seal, const unsigned char key[LINK_KEY_BYTES])
{
    *seal = (struct seal){ .cipher = &cipher_vector, .state = cipher_vector.create(key) };
    if (!seal->state)
        *seal = (struct seal){ .cipher = &cipher_openssl, .state = cipher_openssl.create(key) };
    return seal->state != NULL;
}

void seal_close(struct seal *seal)
{
    if (seal->state)
        seal->cipher->destroy(seal->state);
    seal->state = NULL;
}

static struct cipher_text next_text(struct seal *seal, enum frame_type type, unsigned char *frame,
                                    size_t clear_size, size_t size)
{
    struct cipher_text text = { { (unsigned char)type }, frame, clear_size, size };
    uint64_t count = seal->counts[type]++;
    memcpy(text.nonce + 4, &count, sizeof count);
    return text;
}

bool seal_apply(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
                size_t size)
{
    struct cipher_text text = next_text(seal, type, frame, clear_size, size);
    return seal->cipher->encrypt(seal->state, &text);
}

bool seal_open(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
               size_t size)
{
    struct cipher_text text = next_text(seal, type, frame, clear_size, size);
    return seal->cipher->decrypt(seal->state, &text);
}

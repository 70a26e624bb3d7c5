/* The seals of one direction of a link. */
#ifndef DAEMON_ENGINE_SEAL_H
#define DAEMON_ENGINE_SEAL_H

#include "daemon/engine/cipher.h"
#include "daemon/engine/contract.h"

enum {
    SEAL_BYTES = CIPHER_TAG_BYTES,
};

/* Frames of a type arrive in order, so their count is the nonce, and is never sent. A frame that
 * is lost, repeated or moved fails to open. */
struct seal {
    const struct cipher *cipher;
    void *state;
    uint64_t counts[FRAME_TYPE_COUNT];
};

bool seal_init(struct seal *seal, const unsigned char key[LINK_KEY_BYTES]);

/* Accepts a zeroed seal. */
void seal_close(struct seal *seal);

/* Both work in place, on `size` bytes that are followed by the seal. The first `clear_size` of them
 * are only authenticated. */
bool seal_apply(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
                size_t size);
bool seal_open(struct seal *seal, enum frame_type type, unsigned char *frame, size_t clear_size,
               size_t size);

#endif

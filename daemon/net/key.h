/* The ring's key, and the tokens by which a newcomer obtains it. */
#ifndef DAEMON_NET_KEY_H
#define DAEMON_NET_KEY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum {
    SECRET_BYTES = 32,
    KEY_FILE_MIN = 16,
    KEY_FILE_MAX = 4096,
    TOKEN_TEXT_SIZE = 33,
};

/* What a handshake proves knowledge of. */
struct secret {
    unsigned char bytes[SECRET_BYTES];
};

/* All zeros is none. */
struct ring_key {
    uint64_t id; /* a hash, which names the key in the clear. Odd, and as small as a random_id() */
    struct secret secret;
};

struct ring_key key_identify(const struct secret *secret);

/* Read a key file: 64 hexadecimal digits are the key itself, and any other content is hashed.
 * Returns 0, 1 if there is no such file, or -1. */
int key_load(struct secret *key, const char *path, struct error *error);

int key_save(const struct secret *key, const char *path, struct error *error);

/* As, and from, 64 hexadecimal digits. */
void secret_to_hex(const struct secret *secret, char hex[2 * SECRET_BYTES + 1]);
bool secret_from_hex(struct secret *secret, const char *hex);

struct token {
    uint64_t id; /* names the token in the clear; never 0 */
    struct secret secret;
};

void token_create(char text[TOKEN_TEXT_SIZE]);

/* Returns false if the text, which this modifies, is not a token. */
bool token_parse(struct token *token, char *text);

/* A random id: not 0, and small enough for any reader of JSON to hold exactly. */
uint64_t random_id(void);

#endif

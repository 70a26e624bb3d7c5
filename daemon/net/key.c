/* The ring's key, and tokens. */
#include "daemon/net/key.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "lib/base/file.h"

enum {
    TOKEN_BYTES = (TOKEN_TEXT_SIZE - 1) / 2,
};

/* What editors and mail add to a line of text does not change it. */
static char *trim(char *text)
{
    text = file_skip_bom(text);
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

static bool from_hex(unsigned char *bytes, size_t size, const char *hex)
{
    return strlen(hex) == 2 * size &&
           sodium_hex2bin(bytes, size, hex, 2 * size, NULL, NULL, NULL) == 0;
}

bool secret_from_hex(struct secret *secret, const char *hex)
{
    return from_hex(secret->bytes, sizeof secret->bytes, hex);
}

void secret_to_hex(const struct secret *secret, char hex[2 * SECRET_BYTES + 1])
{
    sodium_bin2hex(hex, 2 * SECRET_BYTES + 1, secret->bytes, sizeof secret->bytes);
}

static uint64_t make_id(uint64_t bits)
{
    return bits >> 11 | 1;
}

struct ring_key key_identify(const struct secret *secret)
{
    static const unsigned char purpose[] = "ringd key id";
    uint64_t hash[2];
    crypto_generichash((unsigned char *)hash, sizeof hash, purpose, sizeof purpose, secret->bytes,
                       sizeof secret->bytes);
    return (struct ring_key){ make_id(hash[0]), *secret };
}

static int key_from_content(struct secret *key, char *content, size_t size)
{
    if (strlen(content) == size) {
        content = trim(content);
        size = strlen(content);
        if (secret_from_hex(key, content))
            return 0;
    }
    if (size < KEY_FILE_MIN)
        return -1;
    return crypto_generichash(key->bytes, sizeof key->bytes, (unsigned char *)content, size, NULL,
                              0);
}

int key_load(struct secret *key, const char *path, struct error *error)
{
    size_t size;
    struct stat status;
    char *content = file_read(path, KEY_FILE_MAX, &size, &status);
    if (!content)
        return errno == ENOENT
                   ? 1
                   : error_set(error, "cannot read the key file %s: %s", path, strerror(errno));
    int result = 0;
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        result = error_set(error, "the key file %s is open to other users; run \"chmod 600 %s\"",
                           path, path);
    else if (key_from_content(key, content, size) != 0)
        result =
            error_set(error, "the key file %s has fewer than %d bytes; copy it again from a member",
                      path, KEY_FILE_MIN);
    sodium_memzero(content, size);
    free(content);
    return result;
}

int key_save(const struct secret *key, const char *path, struct error *error)
{
    char line[2 * SECRET_BYTES + 1];
    secret_to_hex(key, line);
    line[sizeof line - 1] = '\n';
    int result = 0;
    if (file_make_parent(path, 0700) != 0 || file_replace(path, line, sizeof line) != 0)
        result = error_set(error, "cannot write the key file %s: %s", path, strerror(errno));
    sodium_memzero(line, sizeof line);
    return result;
}

void token_create(char text[TOKEN_TEXT_SIZE])
{
    unsigned char bytes[TOKEN_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(text, TOKEN_TEXT_SIZE, bytes, sizeof bytes);
    sodium_memzero(bytes, sizeof bytes);
}

bool token_parse(struct token *token, char *text)
{
    static const unsigned char purpose[] = "ringd token";
    unsigned char bytes[TOKEN_BYTES];
    bool valid = from_hex(bytes, sizeof bytes, trim(text)) &&
                 crypto_generichash((unsigned char *)token, sizeof *token, purpose, sizeof purpose,
                                    bytes, sizeof bytes) == 0;
    token->id |= 1;
    sodium_memzero(bytes, sizeof bytes);
    return valid;
}

uint64_t random_id(void)
{
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    return make_id(id);
}

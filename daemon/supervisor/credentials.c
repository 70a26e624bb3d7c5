/* What a starting node has to show the ring. */
#include "daemon/supervisor/credentials.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    TOKEN_FILE_MAX = 1024,
};

static int take_token(struct credentials *found, const char *source, const char *text,
                      struct error *error)
{
    char copy[TOKEN_FILE_MAX + 1];
    text_copy(copy, sizeof copy, text);
    found->has_token = token_parse(&found->token, copy);
    if (found->has_token)
        text_copy(found->token_text, sizeof found->token_text,
                  strpbrk(copy, "0123456789abcdefABCDEF"));
    sodium_memzero(copy, sizeof copy);
    if (found->has_token)
        return 0;
    return error_set(
        error, "%s is not a token; one has %d hexadecimal digits, as \"ringctl invite\" prints it",
        source, TOKEN_TEXT_SIZE - 1);
}

/* Returns 0, 1 if there is none, or -1. */
static int find_token(struct credentials *found, const char *given, const char *path,
                      struct error *error)
{
    const char *inherited = getenv("RING_TOKEN");
    if (given)
        return take_token(found, "the value of --token", given, error);
    if (inherited && inherited[0] != '\0')
        return take_token(found, "the value of RING_TOKEN", inherited, error);
    if (path[0] == '\0')
        return 1;
    size_t size;
    char *text = file_read(path, TOKEN_FILE_MAX, &size, NULL);
    if (!text)
        return error_set(error, "cannot read the token file %s: %s", path, strerror(errno));
    int result = take_token(found, path, text, error);
    free(text);
    return result;
}

static int ask_for_token(struct credentials *found, const char *key_file, struct error *error)
{
    char line[TOKEN_FILE_MAX];
    if (isatty(STDIN_FILENO)) {
        fputs("Run \"ringctl invite\" on a member, and paste its token here: ", stderr);
        fflush(stderr);
        if (fgets(line, sizeof line, stdin))
            return take_token(found, "that", strrchr(line, ' ') ? strrchr(line, ' ') : line, error);
    }
    return error_set(
        error,
        "joining needs the ring's key or a token; run \"ringctl invite\" on a member and "
        "use the command that it prints, or copy a member's key file to %s",
        key_file);
}

int credentials_find(struct credentials *found, const struct config *config,
                     const struct config_flags *flags, enum start_kind kind, struct error *error)
{
    const char *path = config->key_file;
    *found = (struct credentials){ 0 };
    int absent = key_load(&found->key, path, error);
    if (absent < 0)
        return -1;
    found->has_key = !absent;
    if (kind == START_JOINING) {
        int no_token = find_token(found, flags->token, config->token_file, error);
        if (no_token < 0)
            return -1;
        return absent && no_token ? ask_for_token(found, path, error) : 0;
    }
    /* It is only a spare, and one that is left over from the first start must do no harm. */
    struct error unusable;
    if (kind == START_RETURNING && config->join[0] != '\0' &&
        find_token(found, flags->token, config->token_file, &unusable) < 0)
        log_say(LOG_NOTICE, "going on without a token: %s", unusable.text);
    if (!absent)
        return 0;
    if (kind == START_RETURNING)
        return error_set(error, "the key file %s is missing; copy it from a member of the ring",
                         path);
    randombytes_buf(&found->key, sizeof found->key);
    found->has_key = true;
    return key_save(&found->key, path, error);
}

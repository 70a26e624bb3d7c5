/* What a starting node has to show the ring: its key, or a token to trade for that. */
#ifndef DAEMON_SUPERVISOR_CREDENTIALS_H
#define DAEMON_SUPERVISOR_CREDENTIALS_H

#include "daemon/net/key.h"
#include "daemon/supervisor/config.h"

enum start_kind {
    START_FOUNDING,
    START_JOINING,
    START_RETURNING,
};

struct credentials {
    bool has_key;
    struct secret key;
    bool has_token;
    struct token token;
    char token_text[TOKEN_TEXT_SIZE]; /* for enrolment, which passes it on */
};

/* Load the key, or make it for a founder. A node that is told whom to join also looks for a token
 * in the flag, the environment and the token file. A joining one asks on the terminal if it has
 * neither. */
int credentials_find(struct credentials *found, const struct config *config,
                     const struct config_flags *flags, enum start_kind kind, struct error *error);

#endif

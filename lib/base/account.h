/* The name of an account, as daemons vouch for it and the launcher takes it. */
#ifndef BASE_ACCOUNT_H
#define BASE_ACCOUNT_H

#include <stdbool.h>
#include <string.h>

#define ACCOUNT_OF_SERVICE "ringd" /* the system service's user and group */

enum {
    ACCOUNT_NAME_SIZE = 65,
};

struct account_name {
    char text[ACCOUNT_NAME_SIZE]; /* "" for none */
};

/* Directories have names such as "ann@lab.example", so any printable byte but a few will do. */
static inline bool account_is_name(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] <= ' ' || bytes[i] > '~' || bytes[i] == '/' || bytes[i] == ':')
            return false;
    }
    return size > 0 && size < ACCOUNT_NAME_SIZE && bytes[0] != '-' && bytes[0] != '.';
}

/* The account that a user's jobs run as. */
static inline const char *account_of_user(const char *user)
{
    return strcmp(user, "root") == 0 ? ACCOUNT_OF_SERVICE : user;
}

#endif

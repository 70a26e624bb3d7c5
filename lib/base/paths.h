/* Where ringd keeps things unless it is told otherwise. */
#ifndef BASE_PATHS_H
#define BASE_PATHS_H

#include <limits.h>
#include <stdbool.h>

#include "lib/base/account.h"
#include "lib/base/error.h"

#define PATHS_SYSTEM_CONFIG "/etc/ringd/ringd.conf"
#define PATHS_SYSTEM_STATE "/var/lib/ringd"
#define PATHS_SYSTEM_SOCKET "/run/ringd/ringd.sock"

struct paths {
    char config[PATH_MAX];
    char state_dir[PATH_MAX];
    char socket[PATH_MAX];
};

/* Whether this process is root or the service's user, and so uses the system's paths. */
bool paths_are_system(void);

/* The system's paths, or this user's by the XDG conventions. */
void paths_default(struct paths *paths);

/* Copy a path, with a home directory for a leading ~ or ~USER. Returns 0 or -1. */
int paths_expand(char path[PATH_MAX], const char *typed, struct error *error);

/* Find one of ringd's helper programs, relative to the running program so that an installed tree
 * can be moved. Returns false, with the installed place in `path`, if it is not there. */
bool paths_helper(char path[PATH_MAX], const char *name);

#endif

/* Starting one of ringd's helper programs, with only the descriptors that it is meant to have. */
#ifndef DAEMON_HELPER_H
#define DAEMON_HELPER_H

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

enum {
    HELPER_FDS_MAX = 8,
    HELPER_VARIABLES_MAX = 32,
};

struct helper {
    const char *name;         /* its file's name */
    const char *arguments[2]; /* each may be NULL */
    int fds[HELPER_FDS_MAX];  /* become 3, 4 and so on. Standard input is /dev/null */
    int fd_count;
    bool keep_signals_blocked;
    bool outlives; /* the daemon, and so is in a session of its own, with no standard output */
    char *variables[HELPER_VARIABLES_MAX];
    size_t variable_count;
};

/* Set "NAME=VALUE" in its environment. The rest is the daemon's, less what was meant only for the
 * daemon: the token, systemd's sockets, and any process manager's variables. */
void helper_set(struct helper *helper, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Start it, and release the variables. Returns its process id, or 0 with an error. */
pid_t helper_run(struct helper *helper, struct error *error);

#endif

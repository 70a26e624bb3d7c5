/* Starting one of ringd's helper programs, with only the descriptors that it is meant to have. */
#ifndef NODE_SPAWN_H
#define NODE_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

enum {
    SPAWN_FDS_MAX = 8,
    SPAWN_VARIABLES_MAX = 32,
};

struct spawn {
    const char *helper;     /* its file's name */
    const char *argument;   /* or NULL */
    int fds[SPAWN_FDS_MAX]; /* become 3, 4 and so on. Standard input is /dev/null */
    int fd_count;
    bool keep_signals_blocked;
    char *variables[SPAWN_VARIABLES_MAX];
    size_t variable_count;
};

/* Set "NAME=VALUE" in its environment. The rest is the daemon's, less what was meant only for the
 * daemon: the token, systemd's sockets, and any process manager's variables. */
void spawn_set(struct spawn *spawn, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Start it, and release the variables. Returns its process id, or 0 with an error. */
pid_t spawn_run(struct spawn *spawn, struct error *error);

#endif

/* The sockets by which the daemon finds what outlives it: agents, and tethers. They are in a
 * directory beside its own socket, which only its user may enter. */
#ifndef DAEMON_JOBS_SOCKETS_H
#define DAEMON_JOBS_SOCKETS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "jobs/protocol/wire.h"
#include "lib/base/account.h"

enum {
    SOCKET_NAME_SIZE = 80,
};

/* A connection that the daemon keeps to a socket, so as to hear when its process has gone. */
struct socket_watch {
    LIST_ENTRY(socket_watch) link;
    struct sockets *sockets;
    char name[SOCKET_NAME_SIZE];
    struct wire wire;
};

struct sockets_hooks {
    void *context;
    void (*found)(void *context, const char *name); /* it is watched from now on */
    void (*heard)(void *context, const char *name, const struct frame *frame);
    /* Nobody listens there any more. If `abandoned`, its name is left for sockets_remove(). */
    void (*lost)(void *context, const char *name, bool abandoned);
};

struct sockets {
    sd_event *loop;
    struct sockets_hooks hooks;
    char directory[PATH_MAX];
    LIST_HEAD(, socket_watch) watches;
    unsigned count;
};

/* Watch all that an earlier daemon has left. `socket` is the daemon's own. */
void sockets_open(struct sockets *sockets, sd_event *loop, const char *socket,
                  const struct sockets_hooks *hooks);

/* With `for_good`, remove them all and their directory. All zeros may be closed. */
void sockets_close(struct sockets *sockets, bool for_good);

/* These return a descriptor, or -1 with errno set. A new listener is watched. Its `owner`, which
 * may be NULL, is kept as the link ".NAME", for the next daemon too. */
int sockets_listen(struct sockets *sockets, const char *name, const struct account_name *owner);
int sockets_connect(const struct sockets *sockets, const char *name);

/* The daemon's own account, for one that has no other. */
struct account_name sockets_owner(const struct sockets *sockets, const char *name);

void sockets_remove(const struct sockets *sockets, const char *name);

/* NULL if that name is not watched. */
struct socket_watch *sockets_find(const struct sockets *sockets, const char *name);

/* Make the connections that could not be made before. Call it each beat. */
void sockets_tick(struct sockets *sockets);

#endif

/* Whether full-size packets pass between two nodes, where small ones do.
 *
 * The dialler sends a record that fills two TCP segments, and the other sends it back. That is on a
 * connection of its own, since a lost segment holds up all that follows it. Large packets are
 * blamed if the handshake succeeds and the echo stays away, twice in a row. */
#ifndef DAEMON_NET_PATH_CHECK_H
#define DAEMON_NET_PATH_CHECK_H

#include "daemon/net/connection.h"

#define PATH_SERVICE "path"

enum path_verdict {
    PATH_PENDING,
    PATH_NOT_BLAMED, /* they pass; or the peer cannot be reached at all, or is too old to echo */
    PATH_DROPS_LARGE,
};

/* All zeros is one that has not begun. */
struct path_check {
    /* Set by the owner. */
    struct endpoint *endpoint;
    struct address address;
    void (*done)(void *context); /* may be NULL */
    void *context;

    enum path_verdict verdict;
    struct connection *connection;
    unsigned losses;
    bool overdue;
    uint64_t deadline_ms;
};

void path_check_begin(struct path_check *check);

/* Call it each beat. */
void path_check_tick(struct path_check *check, uint64_t now_ms);

/* End it, with no `done`. */
void path_check_cancel(struct path_check *check);

/* "CAUSE; REMEDY" for a path that drops large packets. */
void path_describe(struct error *words, const char *one, const char *other);

#endif

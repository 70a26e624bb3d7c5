/* Finding a host's address in a thread of its own, since a resolver may take minutes. */
#ifndef DAEMON_NET_LOOKUP_H
#define DAEMON_NET_LOOKUP_H

#include "lib/base/address.h"

struct lookup;

enum lookup_state {
    LOOKUP_PENDING,
    LOOKUP_FOUND,
    LOOKUP_FAILED, /* with an error */
};

/* As address_parse() with a look-up, but it never waits: call it again while it is pending. *lookup
 * is NULL at first, and again once there is a result. A numeric address is found at once. */
enum lookup_state lookup_poll(struct lookup **lookup, const char *text, struct address *address,
                              struct error *error);

/* Give up on one, which may be NULL. Its thread ends when the resolver answers. */
void lookup_abandon(struct lookup **lookup);

#endif

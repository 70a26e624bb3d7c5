/* The kernel's word that an interface, an address or a route has changed. */
#ifndef DAEMON_NET_INTERFACES_H
#define DAEMON_NET_INTERFACES_H

#include <stdbool.h>

/* Returns a socket, which the caller closes; or -1 with errno set. */
int interfaces_watch(void);

/* Whether anything has changed since the last call. It does not wait. */
bool interfaces_changed(int watch);

#endif

/* A listening socket in the event loop. While connections cannot be accepted for want of a
 * resource, it reports the shortage and leaves them waiting, rather than spin. */
#ifndef DAEMON_NET_LISTENER_H
#define DAEMON_NET_LISTENER_H

#include <systemd/sd-event.h>

/* `fd` is a new, non-blocking socket, which the callee takes over. */
typedef void listener_accepted(void *context, sd_event *loop, int fd);

/* Takes over `fd`, even if it fails. Returns the event source, which the caller releases to stop;
 * or NULL with errno set. */
sd_event_source *listener_open(sd_event *loop, int fd, listener_accepted *accepted, void *context);

#endif

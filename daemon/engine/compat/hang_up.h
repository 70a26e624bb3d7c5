/* Ending connections that no link uses. libfabric keeps one for each peer, for ever.
 *
 * Needs: that libfabric closes a connection whose stream has ended, and dials again when it next
 * has something for that peer.
 * If not: an engine's descriptors grow with each former neighbour, or a link to one fails and
 * costs an engine. */
#ifndef DAEMON_ENGINE_COMPAT_HANG_UP_H
#define DAEMON_ENGINE_COMPAT_HANG_UP_H

/* Hang up on every connection that has received nothing for `idle_ms`. Links have heartbeats, so
 * those belong to former neighbours, to dead ones, or to strangers. */
void hang_up_idle(unsigned idle_ms);

#endif

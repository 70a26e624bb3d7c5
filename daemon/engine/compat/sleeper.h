/* Sleeping until MPI has something to do, which no MPI call does. libfabric's epoll descriptor is
 * always readable, because it holds a signal that is never cleared; but watched by edge, it still
 * tells of each new event.
 *
 * Needs: that by the end of MPI_Init, libfabric has made the epoll descriptors that will watch all
 * its sockets, and that it has no thread of its own that reads them.
 * If not: with none, the engine exits as unfit. With a socket that is not watched, messages on an
 * idle ring wait at each hop for the next heartbeat. */
#ifndef DAEMON_ENGINE_COMPAT_SLEEPER_H
#define DAEMON_ENGINE_COMPAT_SLEEPER_H

/* Call it after MPI_Init. Returns a descriptor for sleeper_wait, which lasts as long as the
 * process, or -1 if libfabric has nothing to watch. */
int sleeper_open(int doorbell_fd);

/* Sleep until the doorbell rings or something happens on one of libfabric's sockets, unless either
 * has since the last call. */
void sleeper_wait(int sleeper_fd, int timeout_ms);

#endif

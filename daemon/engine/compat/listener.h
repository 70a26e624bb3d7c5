/* The address behind an MPI port, for port checks and for people. It is read from the socket, so
 * that the port's name, whose form is MPICH's own, is never parsed.
 *
 * Needs: that after MPI_Open_port, libfabric listens on exactly one TCP socket.
 * If not: with none, the engine exits as unfit. With several, a port check may try the
 * wrong one. */
#ifndef DAEMON_ENGINE_COMPAT_LISTENER_H
#define DAEMON_ENGINE_COMPAT_LISTENER_H

#include <stdbool.h>
#include <stddef.h>

/* Write the ADDRESS:PORT at which libfabric listens. Returns false if it does not. */
bool listener_address(char *text, size_t size);

#endif

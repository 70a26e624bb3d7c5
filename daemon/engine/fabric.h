/* What the engine does about MPICH and libfabric from outside their interfaces, because those offer
 * no way to sleep, to hang up, or to end without leaving a file. docs/mpich.md has the evidence. */
#ifndef DAEMON_ENGINE_FABRIC_H
#define DAEMON_ENGINE_FABRIC_H

#include <stdbool.h>
#include <stddef.h>

/* Have `epoll_fd` wake whenever something happens on one of libfabric's sockets. Call it after
 * MPI_Init. Returns false if libfabric has no descriptor to watch. */
bool fabric_watch(int epoll_fd);

/* Write the ADDRESS:PORT at which libfabric listens. Returns false if it does not. */
bool fabric_address(char *text, size_t size);

/* Hang up on every connection that has received nothing for `idle_ms`. Links have heartbeats, so
 * those belong to former neighbours, to dead ones, or to strangers. */
void fabric_hang_up_idle(unsigned idle_ms);

#endif

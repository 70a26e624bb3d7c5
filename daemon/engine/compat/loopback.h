/* The environment of the probe's children: an engine's, as far as making a link depends on it, but
 * on loopback. environment.c has the reason for each variable.
 *
 * Needs: the same as environment.h.
 * If not: the probe fails, and names the MPI call. */
#ifndef DAEMON_ENGINE_COMPAT_LOOPBACK_H
#define DAEMON_ENGINE_COMPAT_LOOPBACK_H

/* Change this process's own environment, before MPI_Init. */
void loopback_choose(int pmi_fd);

#endif

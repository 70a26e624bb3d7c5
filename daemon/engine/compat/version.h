/* Which MPICH this program is linked to. Both functions work before MPI_Init.
 *
 * Needs: the lines "MPICH Version:" and "MPICH Device:" in MPI_Get_library_version's text.
 * If not: messages say "MPICH ? (?)", and each daemon runs the probe when it starts. */
#ifndef DAEMON_ENGINE_COMPAT_VERSION_H
#define DAEMON_ENGINE_COMPAT_VERSION_H

#include <stdbool.h>
#include <stddef.h>

/* Write its version and device, as in "MPICH 5.0.2 (ch4:ofi)". */
void version_describe(char *text, size_t size);

/* Whether it needs no probe: 5.0.2 or a later release, with ch4:ofi. */
bool version_is_known_to_work(void);

#endif

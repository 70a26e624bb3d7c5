/* Which MPICH and libfabric this program is linked to. These functions work before MPI_Init.
 *
 * Needs: the lines "MPICH Version:" and "MPICH Device:" in MPI_Get_library_version's text, and
 * that fi_version() is exported, which a libfabric built into MPICH need not do.
 * If not: messages may say "MPICH ? (?)", and each daemon runs the probe when it starts. */
#ifndef DAEMON_ENGINE_COMPAT_VERSION_H
#define DAEMON_ENGINE_COMPAT_VERSION_H

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

/* Write its version and device, as in "MPICH 5.0.2 (ch4:ofi)". */
void version_describe(char *text, size_t size);

/* Whether it needs no probe: 5.0.2 or a later release, with ch4:ofi, on libfabric 2.1 to 2.6. */
bool version_is_known_to_work(void);

/* Returns -1, with its version and the remedy, if libfabric is too old to carry a frame. */
int version_check_libfabric(struct error *error);

#endif

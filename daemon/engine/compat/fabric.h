/* Whether this program's MPI can use a faster fabric than TCP. It works before MPI_Init.
 *
 * Needs: that fi_getinfo() and fi_tostr() are exported, and that the latter gives "prov_name: ".
 * Their headers need not be installed, so of a `struct fi_info` only `next` is read directly.
 * If not: no fabric is found, and the doctor gives no advice on one. */
#ifndef DAEMON_ENGINE_COMPAT_FABRIC_H
#define DAEMON_ENGINE_COMPAT_FABRIC_H

/* The value of FI_PROVIDER for a fabric that has both a driver and a device here, or NULL. Clears
 * that variable. */
const char *fabric_find_faster(void);

#endif

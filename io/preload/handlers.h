/* Noticing that a call has failed although MPI says otherwise: once a program's own error handler
 * for files has run, MPICH returns MPI_SUCCESS. */
#ifndef IO_PRELOAD_HANDLERS_H
#define IO_PRELOAD_HANDLERS_H

#include <stdbool.h>
#include <stdint.h>

/* Both the C and the Fortran kind of handler take at most three words. */
typedef void handler_function(uintptr_t file, uintptr_t code, ...);

/* Whether this thread is in a call on a file that has not failed yet. Its wrapper sets this. A
 * signal handler may read it, so it must not be allocated on first use. */
extern _Thread_local bool call_under_way __attribute__((tls_model("initial-exec")));

/* A function that ends the call under way as failed, and then calls `handler`, which may close the
 * file or never return. Beyond 8 different handlers, or for NULL, it is `handler` itself. */
handler_function *handlers_relay(handler_function *handler);

#endif

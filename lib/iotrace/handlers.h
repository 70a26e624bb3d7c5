/* Noticing that a call has failed although MPI says otherwise: once a program's own error handler
 * for files has run, MPICH returns MPI_SUCCESS. */
#ifndef IOTRACE_HANDLERS_H
#define IOTRACE_HANDLERS_H

#include <stdint.h>

/* Both the C and the Fortran kind of handler take at most three words. */
typedef void handler_function(uintptr_t file, uintptr_t code, ...);

/* How often a relayed handler has run in this thread. */
extern _Thread_local unsigned handlers_run;

/* A function that counts in handlers_run and calls `handler`. Beyond 8 different handlers, or for
 * NULL, it is `handler` itself. */
handler_function *handlers_relay(handler_function *handler);

#endif

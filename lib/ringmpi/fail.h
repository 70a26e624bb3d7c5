/* How the library's functions record a failure for ringmpi_error_text(). */
#ifndef RINGMPI_FAIL_H
#define RINGMPI_FAIL_H

#include "lib/ringmpi/ringmpi.h"

/* Record the words and return `code`, for `return fail(...)`. */
int fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns 0 for MPI_SUCCESS, or else records MPI's words and returns RINGMPI_EMPI. */
int fail_if_mpi(int mpi_result, const char *call);

/* Call an MPI function and give its result as one of ours. */
#define TRY_MPI(function, ...) fail_if_mpi(function(__VA_ARGS__), #function)

#endif

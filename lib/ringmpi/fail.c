/* Error codes in words, and each thread's latest failure. */
#include "lib/ringmpi/fail.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/error.h"

static _Thread_local struct error latest;

const char *ringmpi_strerror(int code)
{
    switch (code) {
    case 0:
        return "success";
    case RINGMPI_EINVAL:
        return "invalid argument";
    case RINGMPI_ENOMEM:
        return "out of memory";
    case RINGMPI_EMPI:
        return "an MPI call failed";
    case RINGMPI_ETIMEOUT:
        return "a member did not call in time";
    case RINGMPI_ERING:
        return "the ring cannot be used";
    case RINGMPI_ENOJOB:
        return "the job cannot be joined";
    case RINGMPI_EUNREAD:
        return "a replaced link holds an unread message";
    case RINGMPI_ESPAWN:
        return "the processes cannot be started";
    case RINGMPI_EUNMODELLED:
        return "the file's driver follows rules that are not modelled";
    default:
        return "unknown error";
    }
}

const char *ringmpi_error_text(void)
{
    return latest.text;
}

int fail(int code, const char *format, ...)
{
    struct error next; /* an argument may be the latest text itself */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof(next.text), format, arguments);
    va_end(arguments);
    latest = next;
    return code;
}

int fail_if_mpi(int mpi_result, const char *call)
{
    if (mpi_result == MPI_SUCCESS)
        return 0;
    char words[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(mpi_result, words, &length);
    return fail(RINGMPI_EMPI, "%s: %s", call, words);
}

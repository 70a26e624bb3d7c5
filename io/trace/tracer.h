/* What the preloaded library tells the tracer, of which there is a build for each MPI.
 *
 * This header does without <mpi.h>. Handles pass through the wrappers as whole machine words, so a
 * program built on any other MPI runs untraced and unharmed. */
#ifndef IO_TRACE_TRACER_H
#define IO_TRACE_TRACER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "io/model/domains.h"

typedef uintptr_t trace_handle;

/* As one of MPI's types, which are numbers in MPICH and pointers in Open MPI. */
#define TRACE_AS(type, handle) ((type)(handle)) // NOLINT(performance-no-int-to-ptr)

enum trace_kind {
    TRACE_COLLECTIVE, /* a read or write */
    TRACE_INDEPENDENT,
    TRACE_SPLIT_END,
    TRACE_OPEN,
    TRACE_CLOSE,
    TRACE_SYNC,
    TRACE_SET_VIEW,
    TRACE_SET_INFO,
    TRACE_SET_SIZE,
    TRACE_SEEK,
};

enum trace_pointer {
    TRACE_EXPLICIT,
    TRACE_INDIVIDUAL,
    TRACE_SHARED,
};

/* A call on a file, with those of these arguments that it has. */
struct trace_call {
    enum trace_kind kind;
    const char *function;
    void *file; /* for TRACE_OPEN, where MPI puts it */
    trace_handle info;

    enum io_op op;
    enum trace_pointer pointer;
    int64_t position; /* in etypes, given for TRACE_EXPLICIT; or a view's displacement */
    int64_t count;
    trace_handle type; /* of the data, or a view's filetype */
    trace_handle etype;
    const void *request; /* where MPI puts it, if the call is nonblocking */

    trace_handle comm;
    const char *name;
    int mode;
};

struct watch; /* what is seen of one file */

/* What one system call did. */
struct trace_transfer {
    enum io_op op;
    off_t offset;
    ssize_t result;
    bool is_short;
};

/* For the system calls on files. None of these changes errno. */
struct trace_system {
    /* Only inside a call on a file. The first is told of a failure too. */
    void (*opened)(int fd, const char *path);
    void (*closing)(int fd);

    /* NULL unless MPI opened it for a traced file. Safe in a signal handler. */
    struct watch *(*find)(int fd);

    /* Around a system call; or around an asynchronous one, from its submission until MPI takes the
     * result. `transfer` is NULL for one that moves no data. */
    void (*begin)(struct watch *watch, bool asynchronous);
    void (*end)(struct watch *watch, bool asynchronous, const struct trace_transfer *transfer);
};

struct tracer {
    /* Around a call on a file, and collective where that is; a nonblocking call never waits in
     * them. A call ends only once, so an error handler's relay can end it before the wrapper. */
    void (*begin)(const struct trace_call *call);
    void (*end)(bool succeeded);

    /* Before a call that may complete requests. If one is a traced file's, this returns true, and
     * end() has to follow. */
    bool (*begin_waiting)(int count, const void *requests);

    void (*initialized)(void);

    /* Wait, for a bounded time, until all that is known has been offered to the daemon. */
    void (*flush)(void);

    /* An MPI_Info is about to be changed or freed. */
    void (*info_edited)(unsigned info);

    /* Every process of the communicator at `comm`, in both groups if it has two, is traced, and
     * each of them says so. */
    void (*add_peers)(const void *comm);

    const struct trace_system *system;
};

/* The one name that a build exports. `started_ns` is when the process did, by clock_now_ns(). */
const struct tracer *ringd_iotrace_start(int64_t started_ns);

#endif

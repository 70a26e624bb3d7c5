/* What the wrappers of MPI's functions tell the tracer.
 *
 * This header does without <mpi.h>. Handles pass through the wrappers as whole machine words, so a
 * program built on an MPI with wider handles than MPICH's runs untraced and unharmed. */
#ifndef IO_TRACE_TRACE_H
#define IO_TRACE_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "io/model/domains.h"

typedef uintptr_t trace_handle;

/* Each of these follows the real call, except that trace_closing() and trace_finalizing() go first.
 * They are collective where that call is. */
void trace_opened(void *handle, trace_handle comm_handle, const char *name, int mode,
                  trace_handle info);
void trace_view_set(void *handle, int64_t displacement, trace_handle etype, trace_handle filetype,
                    trace_handle info, bool succeeded);
void trace_info_set(void *handle, trace_handle info);
void trace_closing(void *handle);
void trace_finalizing(void);

/* An independent call may have moved the file's individual pointer, or its shared one. */
void trace_pointer_moved(void *handle);
void trace_shared_pointer_moved(void *handle, int64_t count, trace_handle type, bool succeeded);

enum trace_pointer {
    TRACE_EXPLICIT,
    TRACE_INDIVIDUAL,
    TRACE_SHARED,
};

struct trace_call {
    const char *function;
    enum io_op op;
    enum trace_pointer pointer;
    bool blocking;
    void *file;
    int64_t position; /* in etypes; given for TRACE_EXPLICIT, and otherwise found out */
    int64_t count;
    trace_handle type;
};

/* Around each collective read and write. A nonblocking call never waits in them. A call ends only
 * once, so an error handler's relay can end it before the wrapper does. */
void trace_call_begin(struct trace_call call);
void trace_call_end(bool succeeded);

#endif

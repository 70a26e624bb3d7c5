/* The MPI functions that the tracer stands in for. Each one passes its arguments on, untouched but
 * for error handlers, and returns what MPI returned. */
#include <stddef.h>

#include "io/preload/choice.h"
#include "io/preload/handlers.h"

enum {
    NO_MPI = 16, /* MPI_ERR_INTERN, for a caller that has no MPI behind the tracer */
};

/* Define `name`, whose `body` can call the real function as `next`. */
#define INTERPOSE(name, parameters, body)                       \
    __attribute__((visibility("default"))) int name parameters; \
    int name parameters                                         \
    {                                                           \
        static void *_Atomic found;                             \
        if (found == NULL)                                      \
            found = choice_next(#name);                         \
        __typeof__(name) *next = found;                         \
        if (next == NULL)                                       \
            return NO_MPI;                                      \
        body                                                    \
    }

// clang-format off
/* The mpi_f08 module and other profilers, such as Darshan, call the PMPI names. So one call can
 * pass both wrappers. */
#define INTERPOSE_BOTH(name, parameters, body) \
    INTERPOSE(name, parameters, body)          \
    INTERPOSE(P##name, parameters, body)

/* Run `before` and `after` around the real call, whose outcome is `ok`. They may run twice. */
#define WRAP(name, parameters, arguments, before, after)           \
    INTERPOSE_BOTH(name, parameters,                               \
                   if (tracer == NULL)                             \
                       return next arguments;                      \
                   before;                                         \
                   int result = next arguments;                    \
                   __attribute__((unused)) bool ok = result == 0;  \
                   after;                                          \
                   return result;)

/* Time a call that the tracer has `begun`. Calls inside it, which MPI makes, just pass through. */
#define WRAP_TIMED(name, parameters, arguments, begun)                 \
    INTERPOSE_BOTH(name, parameters,                                   \
                   if (call_under_way || tracer == NULL || !(begun))   \
                       return next arguments;                          \
                   call_under_way = true;                              \
                   int result = next arguments;                        \
                   bool ok = result == 0 && call_under_way;            \
                   call_under_way = false;                             \
                   tracer->end(ok);                                    \
                   return result;)

/* A call on a file, with the fields of its struct trace_call. */
#define WRAP_FILE(name, parameters, arguments, ...)                    \
    WRAP_TIMED(name, parameters, arguments,                            \
               (tracer->begin(&(struct trace_call){ .function = #name, __VA_ARGS__ }), true))

WRAP_FILE(MPI_File_open,
          (trace_handle comm, const char *path, int mode, trace_handle info, void **file),
          (comm, path, mode, info, file),
          .kind = TRACE_OPEN, .file = file, .comm = comm, .name = path, .mode = mode, .info = info)

WRAP_FILE(MPI_File_set_view,
          (void *file, int64_t displacement, trace_handle etype, trace_handle filetype,
           const char *representation, trace_handle info),
          (file, displacement, etype, filetype, representation, info),
          .kind = TRACE_SET_VIEW, .file = file, .position = displacement, .etype = etype,
          .type = filetype, .info = info)

WRAP_FILE(MPI_File_set_info, (void *file, trace_handle info), (file, info),
          .kind = TRACE_SET_INFO, .file = file, .info = info)

WRAP_FILE(MPI_File_set_size, (void *file, int64_t size), (file, size),
          .kind = TRACE_SET_SIZE, .file = file)

WRAP_FILE(MPI_File_preallocate, (void *file, int64_t size), (file, size),
          .kind = TRACE_SET_SIZE, .file = file)

WRAP_FILE(MPI_File_seek, (void *file, int64_t offset, int whence), (file, offset, whence),
          .kind = TRACE_SEEK, .file = file, .pointer = TRACE_INDIVIDUAL)

WRAP_FILE(MPI_File_sync, (void *file), (file), .kind = TRACE_SYNC, .file = file)

WRAP_FILE(MPI_File_close, (void **file), (file),
          .kind = TRACE_CLOSE, .file = file == NULL ? NULL : *file)

/* The calls that complete requests. Each `a`, `b` and `c` is a result of some kind. */
#define WRAP_WAIT(name, count, parameters, arguments) \
    WRAP_TIMED(name, parameters, arguments, tracer->begin_waiting(count, requests))

WRAP_WAIT(MPI_Request_free, 1, (void *requests), (requests))
WRAP_WAIT(MPI_Wait,     1, (void *requests, void *a), (requests, a))
WRAP_WAIT(MPI_Test,     1, (void *requests, void *a, void *b), (requests, a, b))
WRAP_WAIT(MPI_Waitall,  n, (int n, void *requests, void *a), (n, requests, a))
WRAP_WAIT(MPI_Testall,  n, (int n, void *requests, void *a, void *b), (n, requests, a, b))
WRAP_WAIT(MPI_Waitany,  n, (int n, void *requests, void *a, void *b), (n, requests, a, b))
WRAP_WAIT(MPI_Testany,  n, (int n, void *requests, void *a, void *b, void *c),
          (n, requests, a, b, c))
WRAP_WAIT(MPI_Waitsome, n, (int n, void *requests, void *a, void *b, void *c),
          (n, requests, a, b, c))
WRAP_WAIT(MPI_Testsome, n, (int n, void *requests, void *a, void *b, void *c),
          (n, requests, a, b, c))

WRAP(MPI_Init, (int *argc, char ***argv), (argc, argv), , if (ok) tracer->initialized())

WRAP(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
     (argc, argv, required, provided), , if (ok) tracer->initialized())

WRAP(MPI_Finalize, (void), (), , tracer->flush())

WRAP(MPI_Abort, (trace_handle comm, int code), (comm, code), tracer->flush(), )

WRAP(MPI_Comm_spawn,
     (const char *command, char **argv, int count, trace_handle info, int root, trace_handle comm,
      void *children, int *codes),
     (command, argv, count, info, root, comm, children, codes), ,
     if (ok) tracer->add_peers(children))

WRAP(MPI_Comm_spawn_multiple,
     (int count, char **commands, char ***argvs, const int *counts, const void *infos, int root,
      trace_handle comm, void *children, int *codes),
     (count, commands, argvs, counts, infos, root, comm, children, codes), ,
     if (ok) tracer->add_peers(children))

WRAP(MPI_Comm_get_parent, (void *parent), (parent), , if (ok) tracer->add_peers(parent))

WRAP(MPI_File_create_errhandler, (handler_function *handler, void *made), (handler, made),
     handler = handlers_relay(handler), )

/* What Fortran's MPI_File_create_errhandler calls. */
WRAP(MPIX_File_create_errhandler_x,
     (handler_function *handler, void *destructor, void *state, void *made),
     (handler, destructor, state, made), handler = handlers_relay(handler), )

WRAP(MPI_Info_set, (trace_handle info, const char *key, const char *value), (info, key, value),
     tracer->info_edited((unsigned)info), )

WRAP(MPI_Info_delete, (trace_handle info, const char *key), (info, key),
     tracer->info_edited((unsigned)info), )

WRAP(MPI_Info_free, (unsigned *info), (info), if (info != NULL) tracer->info_edited(*info), )

/* The reads and writes differ in two ways. PLAIN and AT give what comes between the file and the
 * buffer; DONE, STARTED and BEGUN give what follows the datatype. */
#define PLAIN_PARAMETER
#define PLAIN_ARGUMENT
#define PLAIN_POSITION 0
#define AT_PARAMETER int64_t offset,
#define AT_ARGUMENT offset,
#define AT_POSITION offset
#define DONE_PARAMETER , void *status
#define DONE_ARGUMENT , status
#define DONE_REQUEST NULL
#define STARTED_PARAMETER , void *request
#define STARTED_ARGUMENT , request
#define STARTED_REQUEST request
#define BEGUN_PARAMETER
#define BEGUN_ARGUMENT
#define BEGUN_REQUEST NULL

#define WRAP_ACCESS(name, count_type, direction, manner, by, head, tail)                \
    WRAP_FILE(name,                                                                     \
              (void *file, head##_PARAMETER void *buffer, count_type count,             \
               trace_handle type tail##_PARAMETER),                                     \
              (file, head##_ARGUMENT buffer, count, type tail##_ARGUMENT),              \
              .kind = (manner), .file = file, .op = (direction), .pointer = (by),       \
              .position = head##_POSITION, .count = count, .type = type,                \
              .request = tail##_REQUEST)

/* Each form exists for writing and reading, and with a large count. */
#define ACCESS(prefix, suffix, ...)                                                     \
    WRAP_ACCESS(prefix##write##suffix, int, IO_WRITE, __VA_ARGS__)                      \
    WRAP_ACCESS(prefix##write##suffix##_c, int64_t, IO_WRITE, __VA_ARGS__)              \
    WRAP_ACCESS(prefix##read##suffix, int, IO_READ, __VA_ARGS__)                        \
    WRAP_ACCESS(prefix##read##suffix##_c, int64_t, IO_READ, __VA_ARGS__)

ACCESS(MPI_File_,  _all,           TRACE_COLLECTIVE,  TRACE_INDIVIDUAL, PLAIN, DONE)
ACCESS(MPI_File_,  _all_begin,     TRACE_COLLECTIVE,  TRACE_INDIVIDUAL, PLAIN, BEGUN)
ACCESS(MPI_File_i, _all,           TRACE_COLLECTIVE,  TRACE_INDIVIDUAL, PLAIN, STARTED)
ACCESS(MPI_File_,  _at_all,        TRACE_COLLECTIVE,  TRACE_EXPLICIT,   AT,    DONE)
ACCESS(MPI_File_,  _at_all_begin,  TRACE_COLLECTIVE,  TRACE_EXPLICIT,   AT,    BEGUN)
ACCESS(MPI_File_i, _at_all,        TRACE_COLLECTIVE,  TRACE_EXPLICIT,   AT,    STARTED)
ACCESS(MPI_File_,  _ordered,       TRACE_COLLECTIVE,  TRACE_SHARED,     PLAIN, DONE)
ACCESS(MPI_File_,  _ordered_begin, TRACE_COLLECTIVE,  TRACE_SHARED,     PLAIN, BEGUN)
ACCESS(MPI_File_,  ,               TRACE_INDEPENDENT, TRACE_INDIVIDUAL, PLAIN, DONE)
ACCESS(MPI_File_i, ,               TRACE_INDEPENDENT, TRACE_INDIVIDUAL, PLAIN, STARTED)
ACCESS(MPI_File_,  _at,            TRACE_INDEPENDENT, TRACE_EXPLICIT,   AT,    DONE)
ACCESS(MPI_File_i, _at,            TRACE_INDEPENDENT, TRACE_EXPLICIT,   AT,    STARTED)
ACCESS(MPI_File_,  _shared,        TRACE_INDEPENDENT, TRACE_SHARED,     PLAIN, DONE)
ACCESS(MPI_File_i, _shared,        TRACE_INDEPENDENT, TRACE_SHARED,     PLAIN, STARTED)

#define WRAP_END(name, direction)                                                       \
    WRAP_FILE(name, (void *file, void *buffer, void *status), (file, buffer, status),   \
              .kind = TRACE_SPLIT_END, .file = file, .op = (direction))
#define END(suffix)                                                                     \
    WRAP_END(MPI_File_write##suffix##_end, IO_WRITE)                                    \
    WRAP_END(MPI_File_read##suffix##_end, IO_READ)

END(_all)
END(_at_all)
END(_ordered)

/* How libringmpi, which looks this name up, vouches for the members of a comm_all. */
__attribute__((visibility("default"))) void ringd_iotrace_add_peers(const void *comm);
// clang-format on

void ringd_iotrace_add_peers(const void *comm)
{
    if (tracer != NULL)
        tracer->add_peers(comm);
}

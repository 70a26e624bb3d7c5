/* The MPI functions that the tracer stands in for: all that the preloaded library exports. Each one
 * passes its arguments on, untouched but for error handlers, and returns what MPI returned. */
#include <stdatomic.h>

#include "io/trace/handlers.h"
#include "io/trace/publish.h"
#include "io/trace/trace.h"
#include "io/trace/untyped.h"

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
            found = pmpi_next(#name);                           \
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
                   if (!pmpi_is_usable())                          \
                       return next arguments;                      \
                   before;                                         \
                   int result = next arguments;                    \
                   __attribute__((unused)) bool ok = result == 0;  \
                   after;                                          \
                   return result;)

/* The same for a call on a file, where they run once. */
#define WRAP_FILE(name, parameters, arguments, before, after)                       \
    INTERPOSE_BOTH(name, parameters,                                                \
                   if (call_under_way || !pmpi_is_usable())                         \
                       return next arguments;                                       \
                   before;                                                          \
                   call_under_way = true;                                           \
                   int result = next arguments;                                     \
                   __attribute__((unused)) bool ok = result == 0 && call_under_way; \
                   call_under_way = false;                                          \
                   after;                                                           \
                   return result;)

WRAP_FILE(MPI_File_open,
          (trace_handle comm, const char *name, int mode, trace_handle info, void **file),
          (comm, name, mode, info, file), ,
          if (ok) trace_opened(*file, comm, name, mode, info))

WRAP_FILE(MPI_File_set_view,
          (void *file, int64_t displacement, trace_handle etype, trace_handle filetype,
           const char *representation, trace_handle info),
          (file, displacement, etype, filetype, representation, info), ,
          trace_view_set(file, displacement, etype, filetype, info, ok))

WRAP_FILE(MPI_File_set_info, (void *file, trace_handle info), (file, info), ,
          if (ok) trace_info_set(file, info))

WRAP_FILE(MPI_File_seek, (void *file, int64_t offset, int whence), (file, offset, whence), ,
          trace_pointer_moved(file))

WRAP_FILE(MPI_File_close, (void **file), (file), if (file != NULL) trace_closing(*file), )

WRAP(MPI_Finalize, (void), (), trace_finalizing(), publish_flush())

WRAP(MPI_Abort, (trace_handle comm, int code), (comm, code), publish_flush(), )

WRAP(MPI_Comm_spawn,
     (const char *command, char **argv, int count, trace_handle info, int root, trace_handle comm,
      void *children, int *codes),
     (command, argv, count, info, root, comm, children, codes), ,
     if (ok) peers_add(children))

WRAP(MPI_Comm_spawn_multiple,
     (int count, char **commands, char ***argvs, const int *counts, const void *infos, int root,
      trace_handle comm, void *children, int *codes),
     (count, commands, argvs, counts, infos, root, comm, children, codes), ,
     if (ok) peers_add(children))

WRAP(MPI_Comm_get_parent, (void *parent), (parent), , if (ok) peers_add(parent))

WRAP(MPI_File_create_errhandler, (handler_function *handler, void *made), (handler, made),
     handler = handlers_relay(handler), )

/* What Fortran's MPI_File_create_errhandler calls. */
WRAP(MPIX_File_create_errhandler_x,
     (handler_function *handler, void *destructor, void *state, void *made),
     (handler, destructor, state, made), handler = handlers_relay(handler), )

WRAP(MPI_Info_set, (trace_handle info, const char *key, const char *value), (info, key, value),
     hints_edited((unsigned)info), )

WRAP(MPI_Info_delete, (trace_handle info, const char *key), (info, key),
     hints_edited((unsigned)info), )

WRAP(MPI_Info_free, (unsigned *info), (info), if (info != NULL) hints_edited(*info), )

/* The reads and writes differ in two ways. PLAIN and AT give what comes between the file and the
 * buffer; DONE (a status or a request) and BEGUN give what follows the datatype. */
#define PLAIN_PARAMETER
#define PLAIN_ARGUMENT
#define PLAIN_POSITION 0
#define AT_PARAMETER int64_t offset,
#define AT_ARGUMENT offset,
#define AT_POSITION offset
#define DONE_PARAMETER , void *outcome
#define DONE_ARGUMENT , outcome
#define BEGUN_PARAMETER
#define BEGUN_ARGUMENT

#define WRAP_ACCESS(name, count_type, head, tail, before, after)                        \
    WRAP_FILE(name,                                                                     \
              (void *file, head##_PARAMETER void *buffer, count_type count,             \
               trace_handle type tail##_PARAMETER),                                     \
              (file, head##_ARGUMENT buffer, count, type tail##_ARGUMENT), before, after)

#define WRAP_COLLECTIVE(name, count_type, op, pointer, blocking, head, tail)            \
    WRAP_ACCESS(name, count_type, head, tail,                                           \
                trace_call_begin((struct trace_call){                                   \
                    #name, op, pointer, blocking, file, head##_POSITION, count, type    \
                }),                                                                     \
                trace_call_end(ok))

/* Each form exists for writing and reading, and with a large count. */
#define COLLECTIVE(prefix, suffix, ...)                                                 \
    WRAP_COLLECTIVE(prefix##write##suffix, int, IO_WRITE, __VA_ARGS__)                  \
    WRAP_COLLECTIVE(prefix##write##suffix##_c, int64_t, IO_WRITE, __VA_ARGS__)          \
    WRAP_COLLECTIVE(prefix##read##suffix, int, IO_READ, __VA_ARGS__)                    \
    WRAP_COLLECTIVE(prefix##read##suffix##_c, int64_t, IO_READ, __VA_ARGS__)

COLLECTIVE(MPI_File_,  _all,           TRACE_INDIVIDUAL, true,  PLAIN, DONE)
COLLECTIVE(MPI_File_,  _all_begin,     TRACE_INDIVIDUAL, true,  PLAIN, BEGUN)
COLLECTIVE(MPI_File_i, _all,           TRACE_INDIVIDUAL, false, PLAIN, DONE)
COLLECTIVE(MPI_File_,  _at_all,        TRACE_EXPLICIT,   true,  AT,    DONE)
COLLECTIVE(MPI_File_,  _at_all_begin,  TRACE_EXPLICIT,   true,  AT,    BEGUN)
COLLECTIVE(MPI_File_i, _at_all,        TRACE_EXPLICIT,   false, AT,    DONE)
COLLECTIVE(MPI_File_,  _ordered,       TRACE_SHARED,     true,  PLAIN, DONE)
COLLECTIVE(MPI_File_,  _ordered_begin, TRACE_SHARED,     true,  PLAIN, BEGUN)

/* Independent calls matter only because they move a pointer. */
#define INDEPENDENT(prefix, suffix, after)                                              \
    WRAP_ACCESS(prefix##write##suffix, int, PLAIN, DONE, , after)                       \
    WRAP_ACCESS(prefix##write##suffix##_c, int64_t, PLAIN, DONE, , after)               \
    WRAP_ACCESS(prefix##read##suffix, int, PLAIN, DONE, , after)                        \
    WRAP_ACCESS(prefix##read##suffix##_c, int64_t, PLAIN, DONE, , after)

INDEPENDENT(MPI_File_,  ,        trace_pointer_moved(file))
INDEPENDENT(MPI_File_i, ,        trace_pointer_moved(file))
INDEPENDENT(MPI_File_,  _shared, trace_shared_pointer_moved(file, count, type, ok))
INDEPENDENT(MPI_File_i, _shared, trace_shared_pointer_moved(file, count, type, ok))

/* How libringmpi, which looks this name up, vouches for the members of a comm_all. */
__attribute__((visibility("default"))) void ringd_iotrace_add_peers(const void *comm);
// clang-format on

void ringd_iotrace_add_peers(const void *comm)
{
    if (pmpi_is_usable())
        peers_add(comm);
}

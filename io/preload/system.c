/* The functions of the C library by which an MPI reaches a file. Every caller in the process comes
 * through here, so one on any other descriptor costs only a look in a table. */
#undef _FILE_OFFSET_BITS /* which would rename some of them */
#undef _FORTIFY_SOURCE
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/preload/choice.h"
#include "io/preload/handlers.h"

_Static_assert(sizeof(off_t) == 8, "each function's ...64 form is taken to be the same one");

#define AT_POINTER ((off_t)-1) /* as an offset: wherever the descriptor's own pointer was */

/* Begin to define `name`, whose body can call the real function as NEXT(name). That is looked up at
 * load, since the first call may be in a signal handler; but another library may call earlier. */
#define NEXT(name) ((__typeof__(name) *)next_##name())
#define INTERPOSE(type, name, parameters)                           \
    static void *next_##name(void)                                  \
    {                                                               \
        static void *_Atomic found;                                 \
        if (found == NULL)                                          \
            found = dlsym(RTLD_NEXT, #name);                        \
        return found;                                               \
    }                                                               \
    __attribute__((constructor)) static void find_next_##name(void) \
    {                                                               \
        next_##name();                                              \
    }                                                               \
    __attribute__((visibility("default"))) type name parameters

#define ALIAS(name, other) \
    __attribute__((visibility("default"), alias(#name))) __typeof__(other)(other);

static struct watch *begin(int fd, bool asynchronous)
{
    struct watch *watch = tracer == NULL ? NULL : tracer->system->find(fd);
    if (watch != NULL)
        tracer->system->begin(watch, asynchronous);
    return watch;
}

static int end_other(struct watch *watch, int result)
{
    if (watch != NULL)
        tracer->system->end(watch, false, NULL);
    return result;
}

static void end_transfer(struct watch *watch, int fd, struct trace_transfer transfer)
{
    if (transfer.offset == AT_POINTER && transfer.result > 0)
        transfer.offset = lseek(fd, 0, SEEK_CUR) - transfer.result;
    tracer->system->end(watch, false, &transfer);
}

static size_t size_of(const struct iovec *pieces, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += pieces[i].iov_len;
    return size;
}

/* The library's own names for parameters are reserved, and `arguments` brings its parentheses. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
// clang-format off
#define TRANSFER(name, op, offset, size, parameters, arguments)                             \
    INTERPOSE(ssize_t, name, parameters)                                                    \
    {                                                                                       \
        struct watch *watch = begin(fd, false);                                             \
        ssize_t result = NEXT(name) arguments;                                              \
        if (watch != NULL)                                                                  \
            end_transfer(watch, fd, (struct trace_transfer){                                \
                op, offset, result, result >= 0 && (size_t)result < (size) });              \
        return result;                                                                      \
    }

#define TRANSFERS(verb, op, data_type)                                                      \
    TRANSFER(verb, op, AT_POINTER, size,                                                    \
             (int fd, data_type data, size_t size), (fd, data, size))                       \
    TRANSFER(p##verb, op, at, size,                                                         \
             (int fd, data_type data, size_t size, off_t at), (fd, data, size, at))         \
    TRANSFER(verb##v, op, AT_POINTER, size_of(pieces, count),                               \
             (int fd, const struct iovec *pieces, int count), (fd, pieces, count))          \
    TRANSFER(p##verb##v, op, at, size_of(pieces, count),                                    \
             (int fd, const struct iovec *pieces, int count, off_t at),                     \
             (fd, pieces, count, at))                                                       \
    ALIAS(p##verb, p##verb##64)                                                             \
    ALIAS(p##verb##v, p##verb##v64)

TRANSFERS(read, IO_READ, void *)
TRANSFERS(write, IO_WRITE, const void *)
// clang-format on

/* The opcode, which these two calls ignore, remembers the direction until aio_return(). */
static int submit(int (*next)(struct aiocb *), struct aiocb *request, int opcode)
{
    struct watch *watch = begin(request->aio_fildes, true);
    if (watch != NULL)
        request->aio_lio_opcode = opcode;
    int result = next(request);
    if (watch != NULL && result != 0)
        tracer->system->end(watch, true, NULL);
    return result;
}

INTERPOSE(int, aio_read, (struct aiocb * request))
{
    return submit(NEXT(aio_read), request, LIO_READ);
}

INTERPOSE(int, aio_write, (struct aiocb * request))
{
    return submit(NEXT(aio_write), request, LIO_WRITE);
}

INTERPOSE(ssize_t, aio_return, (struct aiocb * request))
{
    ssize_t result = NEXT(aio_return)(request);
    struct watch *watch = tracer == NULL ? NULL : tracer->system->find(request->aio_fildes);
    enum io_op op = request->aio_lio_opcode == LIO_READ ? IO_READ : IO_WRITE;
    if (watch != NULL)
        tracer->system->end(watch, true,
                            &(struct trace_transfer){ op, request->aio_offset, result,
                                                      (size_t)result < request->aio_nbytes });
    return result;
}

INTERPOSE(int, fsync, (int fd))
{
    struct watch *watch = begin(fd, false);
    return end_other(watch, NEXT(fsync)(fd));
}

INTERPOSE(int, ftruncate, (int fd, off_t size))
{
    struct watch *watch = begin(fd, false);
    return end_other(watch, NEXT(ftruncate)(fd, size));
}

/* Waiting for a lock on the file counts as disk time. */
INTERPOSE(int, fcntl, (int fd, int command, ...))
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    struct watch *watch = command == F_SETLKW ? begin(fd, false) : NULL;
    return end_other(watch, NEXT(fcntl)(fd, command, argument));
}

INTERPOSE(int, open, (const char *path, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int fd = NEXT(open)(path, flags, mode);
    if (call_under_way)
        tracer->system->opened(fd, path);
    return fd;
}

INTERPOSE(int, close, (int fd))
{
    if (call_under_way)
        tracer->system->closing(fd);
    return NEXT(close)(fd);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)

ALIAS(aio_read, aio_read64)
ALIAS(aio_write, aio_write64)
ALIAS(aio_return, aio_return64)
ALIAS(ftruncate, ftruncate64)
ALIAS(fcntl, fcntl64)
ALIAS(open, open64)

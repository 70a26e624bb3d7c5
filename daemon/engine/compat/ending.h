/* Surviving a connection that ends in the middle of a frame. libfabric fails the receive with the
 * socket's error, and MPICH aborts on any error but ECANCELED, whatever the error handler. So the
 * gate's stand-in for recv gives every ending that name: the frame then arrives cut short, and
 * costs only its link.
 *
 * Needs: that libfabric reads with recv and passes errno on, and that MPICH takes ECANCELED for a
 * receive that was cancelled.
 * If not: when a node dies under load, its neighbours' engines abort and are replaced too. */
#ifndef DAEMON_ENGINE_COMPAT_ENDING_H
#define DAEMON_ENGINE_COMPAT_ENDING_H

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The system's recv, but for how it reports an ending. */
static inline ssize_t ending_receive(int fd, void *buffer, size_t size, int flags)
{
    ssize_t count = syscall(SYS_recvfrom, fd, buffer, size, flags, NULL, NULL);
    if (count > 0 || size == 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
        return count;
    errno = ECANCELED;
    return -1;
}

#endif

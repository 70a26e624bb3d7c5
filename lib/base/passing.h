/* Bytes with descriptors attached, over a Unix socket. */
#ifndef BASE_PASSING_H
#define BASE_PASSING_H

#include <sys/types.h>

enum {
    PASSING_FDS_MAX = 4,
};

/* send(), without SIGPIPE and without waiting. */
ssize_t passing_send(int socket_fd, const void *bytes, size_t size, const int *fds,
                     size_t fd_count);

/* recv(), adding to the *fd_count descriptors in `fds`. Those that do not fit are closed. */
ssize_t passing_receive(int socket_fd, void *bytes, size_t size, int *fds, size_t fds_max,
                        size_t *fd_count);

#endif

/* Bytes with descriptors attached, over a Unix socket. */
#include "lib/base/passing.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PASSING_FDS_MAX * sizeof(int))];
};

ssize_t passing_send(int socket_fd, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
    assert(fd_count <= PASSING_FDS_MAX);
    struct iovec vector = { (void *)bytes, size };
    struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };
    union control control = { .bytes = { 0 } };
    if (fd_count > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
    }
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t passing_receive(int socket_fd, void *bytes, size_t size, int *fds, size_t fds_max,
                        size_t *fd_count)
{
    struct iovec vector = { bytes, size };
    union control control;
    struct msghdr message = {
        .msg_iov = &vector,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t received = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *header = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return received;
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (*fd_count < fds_max)
            fds[(*fd_count)++] = fd;
        else
            close(fd);
    }
    return received;
}

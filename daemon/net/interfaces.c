/* The kernel's word that an interface, an address or a route has changed. */
#include "daemon/net/interfaces.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    NOTICES_A_CALL = 1024,
};

int interfaces_watch(void)
{
    const struct sockaddr_nl groups = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE |
                     RTMGRP_IPV6_ROUTE,
    };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&groups, sizeof groups) == 0)
        return fd;
    close(fd);
    return -1;
}

bool interfaces_changed(int watch)
{
    unsigned count = 0;
    char ignored;
    while (count < NOTICES_A_CALL && (recv(watch, &ignored, 1, 0) >= 0 || errno == ENOBUFS))
        count++;
    return count > 0;
}

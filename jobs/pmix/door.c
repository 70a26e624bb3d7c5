/* Stand-ins for two calls of the PMIx library, which can be given no socket to listen on.
 *
 * Its bind() gets it the agent's, where the first client already waits. Its accept() lets in only
 * this user, since over TCP the library takes a client's word for that; and it returns only once
 * the library knows the client's world.
 *
 * Needs: that the library is shared, binds one IPv4 socket, and accepts in a thread of its own.
 * If not: Open MPI's programs hang in MPI_Init, and tests/jobs/openmpi.sh fails. */
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jobs/pmix/worlds.h"
#include "jobs/protocol/pmi_format.h"

/* Under these names, their types need not be those of the C library's declarations. */
int door_bind(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");
int door_accept(int fd, struct sockaddr *address, socklen_t *size) __asm__("accept");

int door_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family != AF_INET)
        return (int)syscall(SYS_bind, fd, address, size);
    return dup2(PMI_PMIX_LISTENER_FD, fd) < 0 ? -1 : 0;
}

/* The kernel is asked who owns the other end. */
static bool is_own_user(int fd)
{
    struct sockaddr_in ours = { 0 }, theirs = { 0 };
    if (getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){ sizeof ours }) != 0 ||
        getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){ sizeof theirs }) != 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        { sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
        { AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
          .id = { theirs.sin_port,
                  ours.sin_port,
                  { theirs.sin_addr.s_addr },
                  { ours.sin_addr.s_addr },
                  0,
                  { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = { 0 };
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool known = send(kernel, &request, sizeof request, 0) == sizeof request &&
                 recv(kernel, &answer, sizeof answer, 0) == sizeof answer &&
                 answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    /* A socket that has been closed counts as root's. */
    return known && answer.body.idiag_state == TCP_ESTABLISHED &&
           answer.body.idiag_uid == geteuid();
}

int door_accept(int fd, struct sockaddr *address, socklen_t *size)
{
    int client = accept4(fd, address, size, SOCK_CLOEXEC);
    if (client >= 0 && is_own_user(client)) {
        worlds_register_local();
        return client;
    }
    if (client >= 0)
        close(client);
    if (client >= 0 || errno == EAGAIN)
        errno = ECONNABORTED; /* at most others, the library stops listening */
    return -1;
}

/* Finding libfabric's descriptors, which MPI does not give out, among those of this process.
 *
 * Needs: /proc, and that nothing else in the process has a TCP socket or an epoll descriptor.
 * If not: without /proc the engine exits as unfit. Any other socket is taken for libfabric's. */
#ifndef DAEMON_ENGINE_COMPAT_DESCRIPTORS_H
#define DAEMON_ENGINE_COMPAT_DESCRIPTORS_H

#include <linux/tcp.h>
#include <stdbool.h>

/* <linux/tcp.h> has the counters, but does not name the states. */
enum descriptor_state {
    DESCRIPTOR_ESTABLISHED = 1,
    DESCRIPTOR_LISTENING = 10,
};

/* `target` is what the descriptor's link in /proc says. */
typedef bool descriptor_visitor(int fd, const char *target, void *context);

/* Returns how many calls of `visit` returned true. */
unsigned descriptors_visit(descriptor_visitor *visit, void *context);

/* Whether it is a TCP socket in that state. If so, `info` is filled. */
bool descriptor_is_tcp(int fd, const char *target, enum descriptor_state state,
                       struct tcp_info *info);

#endif

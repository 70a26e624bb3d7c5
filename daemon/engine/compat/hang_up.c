/* Ending connections that no link uses. */
#include "daemon/engine/compat/hang_up.h"

#include <sys/socket.h>

#include "daemon/engine/compat/descriptors.h"

static bool hang_up(int fd, const char *target, void *context)
{
    struct tcp_info info;
    return descriptor_is_tcp(fd, target, DESCRIPTOR_ESTABLISHED, &info) &&
           info.tcpi_last_data_recv >= *(unsigned *)context && shutdown(fd, SHUT_RDWR) == 0;
}

void hang_up_idle(unsigned idle_ms)
{
    descriptors_visit(hang_up, &idle_ms);
}

/* The address behind an MPI port. */
#include "daemon/engine/compat/listener.h"

#include "daemon/engine/compat/descriptors.h"
#include "lib/base/address.h"

static bool find_listener(int fd, const char *target, void *context)
{
    struct tcp_info info;
    return descriptor_is_tcp(fd, target, DESCRIPTOR_LISTENING, &info) &&
           address_of_socket(context, fd);
}

bool listener_address(char *text, size_t size)
{
    struct address address;
    if (descriptors_visit(find_listener, &address) == 0)
        return false;
    address_format(&address, text, size);
    return true;
}

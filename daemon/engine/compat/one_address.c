/* Preloaded where RING_MPI_ADDRESS is set, to hide the interface's other addresses from Open MPI 4.
 * That offers its peers every one, whichever it was told to use, and they hang on one that they
 * cannot reach.
 *
 * Needs: that it lists IPv4 addresses by SIOCGIFCONF, from libopen-pal.
 * If not: that hang, after a warning that connect() has failed. */
#include <arpa/inet.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/engine/compat/caller.h"

static void single_out(struct ifconf *list)
{
    const char *address = getenv("RING_MPI_ADDRESS"), *interface = getenv("FI_TCP_IFACE");
    struct in_addr own;
    if (address == NULL || interface == NULL || list->ifc_req == NULL ||
        inet_pton(AF_INET, address, &own) != 1)
        return;
    struct ifreq *kept = list->ifc_req, *end = kept + (size_t)list->ifc_len / sizeof *kept;
    for (const struct ifreq *entry = kept; entry < end; entry++) {
        struct sockaddr_in found;
        memcpy(&found, &entry->ifr_addr, sizeof found);
        if (found.sin_addr.s_addr == own.s_addr || strcmp(entry->ifr_name, interface) != 0)
            *kept++ = *entry;
    }
    list->ifc_len = (int)((size_t)(kept - list->ifc_req) * sizeof *kept);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = (int)syscall(SYS_ioctl, fd, request, argument);
    if (result == 0 && request == SIOCGIFCONF &&
        caller_symbol(__builtin_return_address(0), "opal_init_util") != NULL)
        single_out(argument);
    return result;
}

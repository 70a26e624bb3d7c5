/* Makes libfabric listen at the node's own address, RING_MPI_ADDRESS. It is part of the engine, and
 * is preloaded into jobs where that is set.
 *
 * libfabric can be told an interface but no address, and picks one by an order of its own: perhaps
 * a link-local one, or one that floats between machines. So to libfabric alone, the interface's
 * other addresses appear to be down.
 *
 * Needs: that libfabric lists addresses with getifaddrs, and passes over those without IFF_UP.
 * If not: on an interface with several addresses, MPI listens at another than the node's, and links
 * and jobs fail where peers cannot reach that one. */
#include <execinfo.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/compat/caller.h"

enum {
    CALLERS_MAX = 4,
};

static bool has_address(const struct ifaddrs *entry, const char *address)
{
    char text[NI_MAXHOST];
    return entry->ifa_addr != NULL &&
           getnameinfo(entry->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                       NI_NUMERICHOST) == 0 &&
           strcmp(text, address) == 0;
}

static void single_out(struct ifaddrs *entries, const char *address)
{
    struct ifaddrs *own = entries;
    while (own != NULL && !has_address(own, address))
        own = own->ifa_next;
    if (own == NULL)
        return;
    own->ifa_flags &= ~(unsigned)IFF_LOOPBACK; /* or a routed address on lo would be passed over */
    for (struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
        if (entry != own && strcmp(entry->ifa_name, own->ifa_name) == 0)
            entry->ifa_flags &= ~(unsigned)IFF_UP;
    }
}

/* MPICH may have its libfabric built in. */
static bool is_libfabric(const void *caller)
{
    return caller_symbol(caller, "fi_getinfo") || caller_symbol(caller, "PMPI_Initialized");
}

int getifaddrs(struct ifaddrs **ifap)
{
    int (*next)(struct ifaddrs **) = (int (*)(struct ifaddrs **))dlsym(RTLD_NEXT, "getifaddrs");
    if (next(ifap) != 0)
        return -1;
    const char *address = getenv("RING_MPI_ADDRESS");
    /* A sanitizer that is linked into the program stands between this function and libfabric. */
    void *stack[CALLERS_MAX] = { 0 };
    int depth = address != NULL ? backtrace(stack, CALLERS_MAX) : 0;
    while (depth > 0 && !is_libfabric(stack[depth - 1]))
        depth--;
    if (depth > 0)
        single_out(*ifap, address);
    return 0;
}

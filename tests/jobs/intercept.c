/* Stands between a library and getifaddrs, as a sanitizer does that is linked into a program. */
#include <dlfcn.h>
#include <ifaddrs.h>

int getifaddrs(struct ifaddrs **ifap)
{
    int (*next)(struct ifaddrs **) = (int (*)(struct ifaddrs **))dlsym(RTLD_NEXT, "getifaddrs");
    volatile int result = next(ifap); /* not a tail call, which would leave no frame */
    return result;
}

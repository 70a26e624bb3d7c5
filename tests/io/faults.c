/* Faults for one node, as a library to preload: each write waits FAULT_WRITE_MS, the time of day
 * is FAULT_CLOCK_S ahead, and with FAULT_STRAY the first write also puts its first byte that far
 * on. */
#undef _FILE_OFFSET_BITS /* which would rename pwrite() */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long fault(const char *name)
{
    const char *node = getenv("RING_NODE"), *faulty = getenv("FAULT_NODE"), *value = getenv(name);
    return node && faulty && value && strcmp(node, faulty) == 0 ? strtol(value, NULL, 10) : 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    static _Thread_local int depth;
    __typeof__(pwrite) *next = dlsym(RTLD_NEXT, "pwrite");
    if (fault("FAULT_WRITE_MS") > 0)
        usleep((useconds_t)fault("FAULT_WRITE_MS") * 1000);
    if (fault("FAULT_STRAY") > 0 && depth++ == 0) {
        __typeof__(pwrite) *outermost = dlsym(RTLD_DEFAULT, "pwrite");
        outermost(fd, data, 1, offset + fault("FAULT_STRAY"));
    }
    return next(fd, data, size, offset);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static __typeof__(clock_gettime) *next;
    if (next == NULL)
        next = dlsym(RTLD_NEXT, "clock_gettime");
    int result = next(clock, now);
    if (result == 0 && clock == CLOCK_REALTIME)
        now->tv_sec += fault("FAULT_CLOCK_S");
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* libring's errors in words. */
#include <stdarg.h>
#include <stdio.h>

#include "lib/ring/client.h"

static _Thread_local char latest[1024];

const char *ring_strerror(int code)
{
    static const char *const words[] = {
        [0] = "success",
        [-RING_EINVAL] = "invalid argument",
        [-RING_ENOMEM] = "out of memory or descriptors",
        [-RING_ENODAEMON] = "ringd is not running on this node",
        [-RING_EDENIED] = "this user may not use ringd's socket",
        [-RING_ECLOSED] = "ringd has closed the connection",
        [-RING_ETIMEOUT] = "timed out",
        [-RING_EREFUSED] = "refused: the target, or this node, is not in a working ring",
        [-RING_EUNKNOWN] = "outcome unknown: this node lost its daemon, the ring or the target",
        [-RING_EOVERRUN] = "overrun: this subscriber stopped reading, and missed messages",
        [-RING_EPROTOCOL] = "libring and ringd do not understand each other",
        [-RING_EFAILED] = "ringd declined the request",
        [-RING_ECONFLICT] = "conflict: a key has another revision, or the lock is taken",
        [-RING_EABSENT] = "there is no such key",
        [-RING_EEXPIRED] = "expired: those changes are no longer kept, or the lock is lost",
    };
    return code <= 0 && code > -(int)COUNT_OF(words) ? words[-code] : "unknown error";
}

const char *ring_error_text(void)
{
    return latest;
}

int ring_fail(int code, const char *format, ...)
{
    if (!format) {
        snprintf(latest, sizeof latest, "%s", ring_strerror(code));
        return code;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest, sizeof latest, format, arguments);
    va_end(arguments);
    return code;
}

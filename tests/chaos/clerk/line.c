/* What the clerk's threads share: their output, and the way to the daemon. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "clerk.h"
#include "lib/base/clock.h"

void line_begin(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stdout);
    printf("%.6f ", (double)clock_now_us() / 1e6);
    vprintf(format, arguments);
    va_end(arguments);
}

void line_add_entries(const struct ring_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct ring_entry *entry = &entries->entries[i];
        printf(" %s:%ju:%s", (const char *)entry->key.data, (uintmax_t)entry->revision,
               entry->deleted ? "-" : (const char *)entry->value.data);
    }
}

void line_end(void)
{
    putchar('\n');
    fflush(stdout);
    funlockfile(stdout);
}

bool clerk_connect(const struct clerk *clerk, struct ring_client **client, int result)
{
    if (result == RING_ECLOSED) {
        ring_close(*client);
        *client = NULL;
    }
    if (*client || ring_connect(clerk->socket_path, client) == 0)
        return true;
    usleep(RETRY_US);
    return false;
}

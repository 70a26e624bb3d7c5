/* A standard stream in the event loop. */
#include "ctl/job/standard.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* epoll refuses what is always ready, such as a regular file or /dev/null. An eventfd that is
 * always ready stands in, and so takes its turn like any other source. */
static int add_stand_in(sd_event *loop, sd_event_source **source, uint32_t events,
                        sd_event_io_handler_t ready, void *context)
{
    int fd = eventfd(1, EFD_CLOEXEC);
    int result = fd >= 0 ? sd_event_add_io(loop, source, fd, events, ready, context) : -errno;
    return result < 0 ? result : sd_event_source_set_io_fd_own(*source, true);
}

void standard_watch(sd_event *loop, sd_event_source **source, bool wanted, int fd, uint32_t events,
                    sd_event_io_handler_t ready, void *context)
{
    int result = 0;
    if (*source != NULL)
        result = sd_event_source_set_enabled(*source, wanted ? SD_EVENT_ON : SD_EVENT_OFF);
    else if (wanted)
        result = sd_event_add_io(loop, source, fd, events, ready, context);
    if (result == -EPERM)
        result = add_stand_in(loop, source, events, ready, context);
    if (result < 0)
        errx(EXIT_FAILURE, "cannot watch descriptor %d: %s", fd, strerror(-result));
}

/* A listening socket in the event loop. */
#include "daemon/net/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/shortage.h"
#include "lib/base/alloc.h"

enum {
    PAUSE_US = 100000,
};

struct listener {
    sd_event_source *socket; /* owns this */
    sd_event_source *pause;
    listener_accepted *accepted;
    void *context;
};

static int on_pause_over(sd_event_source *source, uint64_t due_us, void *context)
{
    (void)source;
    (void)due_us;
    const struct listener *listener = context;
    sd_event_source_set_io_events(listener->socket, EPOLLIN);
    return 0;
}

static int on_connection(sd_event_source *source, int listening, uint32_t ready, void *context)
{
    (void)ready;
    const struct listener *listener = context;
    int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        listener->accepted(listener->context, sd_event_source_get_event(source), fd);
    } else if (errno != EAGAIN && shortage_note(errno)) {
        /* It keeps its watch, since there might be none to have afterwards. */
        sd_event_source_set_io_events(source, 0);
        sd_event_source_set_time_relative(listener->pause, PAUSE_US);
        sd_event_source_set_enabled(listener->pause, SD_EVENT_ONESHOT);
    }
    return 0;
}

static void destroy(void *context)
{
    struct listener *listener = context;
    sd_event_source_disable_unref(listener->pause);
    free(listener);
}

sd_event_source *listener_open(sd_event *loop, int fd, listener_accepted *accepted, void *context)
{
    struct listener *listener = must(malloc(sizeof *listener));
    *listener = (struct listener){ .accepted = accepted, .context = context };
    int result = sd_event_add_time(loop, &listener->pause, CLOCK_MONOTONIC, UINT64_MAX,
                                   PAUSE_US / 4, on_pause_over, listener);
    if (result >= 0)
        result = sd_event_add_io(loop, &listener->socket, fd, EPOLLIN, on_connection, listener);
    if (result < 0) {
        destroy(listener);
        close(fd);
        errno = -result;
        return NULL;
    }
    sd_event_source_set_io_fd_own(listener->socket, true);
    sd_event_source_set_destroy_callback(listener->socket, destroy);
    return listener->socket;
}

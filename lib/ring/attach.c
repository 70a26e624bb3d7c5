/* Mapping the daemon's shared memory, and sleeping until it has news. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/ring/client.h"
#include "lib/ring/protocol.h"

enum {
    ATTACH_TIMEOUT_MS = 10000,
};

static int map_store(struct attachment *attachment, int fd)
{
    struct stat status;
    void *memory = MAP_FAILED;
    if (fstat(fd, &status) == 0)
        memory = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return ring_fail(RING_ENOMEM, "cannot map ringd's memory: %s", strerror(errno));
    attachment->memory = memory;
    attachment->size = (size_t)status.st_size;
    madvise(memory, attachment->size, MADV_DONTDUMP);

    struct store *store = &attachment->store;
    uint32_t version = ((const struct store_header *)memory)->version;
    if (version != STORE_VERSION)
        return ring_fail(RING_EPROTOCOL,
                         "ringd shares memory in format %u, and this libring in %d; restart "
                         "whichever is older",
                         version, STORE_VERSION);
    store_attach(store, memory);
    return 0;
}

static int map_slot(struct ring_client *client)
{
    struct attachment *attachment = client->attachment;
    int fd;
    int result = ring_request_fds(client, REQUEST(REQUEST_SLOT), ATTACH_TIMEOUT_MS, NULL, &fd, 1);
    if (result != 0)
        return result;
    size_t size = store_slot_size(&attachment->store.geometry);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (memory == MAP_FAILED)
        return ring_fail(RING_ENOMEM, "cannot map ringd's memory: %s", strerror(errno));
    madvise(memory, size, MADV_DONTDUMP);
    attachment->slot_memory = memory;
    sender_init(&attachment->sender, &attachment->store, memory);
    return 0;
}

static int watch(struct ring_client *client)
{
    struct attachment *attachment = client->attachment;
    attachment->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event bell = { .events = EPOLLIN | EPOLLET, .data.fd = attachment->bell };
    struct epoll_event closing = { .events = EPOLLRDHUP, .data.fd = client->socket_fd };
    if (epoll_ctl(attachment->epoll_fd, EPOLL_CTL_ADD, attachment->bell, &bell) != 0 ||
        epoll_ctl(attachment->epoll_fd, EPOLL_CTL_ADD, client->socket_fd, &closing) != 0)
        return ring_fail(RING_ENOMEM, "cannot wait for ringd: %s", strerror(errno));
    return 0;
}

int ring_attach(struct ring_client *client, const char *channel)
{
    if (client->attachment)
        return ring_is_dropped(client) ? ring_fail(RING_ECLOSED, NULL) : 0;
    bool own = channel && (channel_mask(channel) & CHANNEL_MASK_USERS) == 0;
    json_t *reply;
    int fds[ATTACH_FD_COUNT];
    int result = ring_request_fds(client, REQUEST(REQUEST_ATTACH, .own_channel = own),
                                  ATTACH_TIMEOUT_MS, &reply, fds, ATTACH_FD_COUNT);
    if (result != 0)
        return result;
    client->attachment = malloc(sizeof *client->attachment);
    if (client->attachment) {
        *client->attachment = (struct attachment){
            .slot = (unsigned)number_at(reply, "slot"),
            .doorbell = fds[ATTACH_FD_DOORBELL],
            .bell = fds[ATTACH_FD_BELL],
            .epoll_fd = -1,
        };
        result = map_store(client->attachment, fds[ATTACH_FD_STORE]);
    } else {
        close(fds[ATTACH_FD_DOORBELL]);
        close(fds[ATTACH_FD_BELL]);
        result = ring_fail(RING_ENOMEM, NULL);
    }
    close(fds[ATTACH_FD_STORE]);
    json_decref(reply);
    if (result == 0)
        result = map_slot(client);
    if (result == 0)
        result = watch(client);
    if (result != 0)
        ring_detach(client);
    return result;
}

void ring_detach(struct ring_client *client)
{
    struct attachment *attachment = client->attachment;
    if (!attachment)
        return;
    if (attachment->memory)
        munmap(attachment->memory, attachment->size);
    if (attachment->slot_memory)
        munmap(attachment->slot_memory, store_slot_size(&attachment->store.geometry));
    if (attachment->epoll_fd >= 0)
        close(attachment->epoll_fd);
    close(attachment->doorbell);
    close(attachment->bell);
    free(attachment);
    client->attachment = NULL;
}

int ring_fd(struct ring_client *client)
{
    int result = ring_attach(client, NULL);
    if (result != 0)
        return result;
    client->attachment->polled = true;
    return client->attachment->epoll_fd;
}

/* Returns whether anything woke it. */
static bool doze(struct ring_client *client, int timeout_ms)
{
    struct epoll_event events[2];
    int count = epoll_wait(client->attachment->epoll_fd, events, COUNT_OF(events), timeout_ms);
    for (int i = 0; i < count; i++)
        client->closed |= events[i].data.fd == client->socket_fd;
    return count > 0;
}

bool ring_daemon_gone(struct ring_client *client)
{
    struct pollfd closing = { .fd = client->socket_fd, .events = POLLRDHUP };
    client->closed |= poll(&closing, 1, 0) > 0;
    return client->closed;
}

static int await_news(struct ring_client *client, uint32_t news, int timeout_ms,
                      int (*attempt)(struct ring_client *client, void *context), void *context)
{
    struct attachment *attachment = client->attachment;
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    int result = RING_ETIMEOUT;
    while (result == RING_ETIMEOUT) {
        /* Ask for the bell, then look again: news that came in between rang none. */
        attachment->sender.slot->wake_client |= news;
        result = attempt(client, context);
        if (result != RING_ETIMEOUT)
            break;
        if (client->closed)
            return RING_ECLOSED;
        int left_ms = clock_left_ms(deadline_ms);
        if (!doze(client, left_ms) && left_ms == 0)
            break;
        result = attempt(client, context);
    }
    return result;
}

int ring_await(struct ring_client *client, uint32_t news, int timeout_ms,
               int (*attempt)(struct ring_client *client, void *context), void *context)
{
    struct attachment *attachment = client->attachment;
    attachment->expected &= ~news;
    int result = attempt(client, context);
    if (result != RING_ETIMEOUT)
        return result;
    result = await_news(client, news, timeout_ms, attempt, context);

    /* There is one bell, and this wait may have taken a ring that the caller's poll loop
     * is owed. */
    if (attachment->polled && (attachment->expected & ~attachment->sender.slot->wake_client) != 0)
        eventfd_write(attachment->bell, 1);
    attachment->expected |= result == RING_ETIMEOUT ? news : 0;
    return result;
}

int ring_check_channel(const char *channel)
{
    if (channel_is_valid(channel))
        return 0;
    return ring_fail(RING_EINVAL,
                     "\"%.80s\" cannot name a channel; use 1 to %d ASCII letters, digits or "
                     "punctuation marks",
                     channel, RING_CHANNEL_MAX);
}

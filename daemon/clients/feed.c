/* The supervisor as a client of its own ring. */
#include "daemon/clients/feed.h"

#include <sys/eventfd.h>

#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define UNPOSTED_MAX (64 * MIB)

/* Its data follows it in the queue. */
struct unposted {
    int to;
    char channel[RING_CHANNEL_MAX + 1];
    size_t size;
};

static void post_waiting(struct node *node)
{
    struct feed *feed = &node->feed;
    if (!node->memory.books.store.header->accepting)
        bytes_clear(&feed->unposted);
    if (feed->unposted.size == 0)
        return;
    feed->sender.slot->wake_client |= WAKE_ON_OUTCOME;
    while (feed->unposted.size > 0) {
        struct unposted next;
        memcpy(&next, feed->unposted.data, sizeof next);
        if (!sender_post(&feed->sender, next.to, next.channel, feed->unposted.data + sizeof next,
                         next.size))
            break;
        bytes_consume(&feed->unposted, sizeof next + next.size);
    }
    if (feed->unposted.size == 0)
        bytes_clear(&feed->unposted);
    if (sender_must_ring(&feed->sender))
        eventfd_write(node->memory.doorbell, 1);
}

bool feed_post(struct node *node, int to, const char *channel, const void *data, size_t size)
{
    struct feed *feed = &node->feed;
    if (!node->memory.books.store.header->accepting || size > RING_MESSAGE_MAX ||
        feed->unposted.size + size > UNPOSTED_MAX)
        return false;
    struct unposted header = { .to = to, .size = size };
    text_copy(header.channel, sizeof header.channel, channel);
    bytes_append(&feed->unposted, &header, sizeof header);
    bytes_append(&feed->unposted, data, size);
    post_waiting(node);
    return true;
}

void feed_drain(struct node *node)
{
    struct feed *feed = &node->feed;
    feed->sender.slot->wake_client |= WAKE_ON_EVENT;
    struct ring_event event;
    int result;
    while ((result = reader_next(&feed->reader, &event)) == 0)
        node_hear(node, &event);
    if (result != RING_ETIMEOUT)
        node_fail(node, "cannot read this node's own spool of messages (code %d)", result);
    post_waiting(node);
}

static int on_bell(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    feed_drain(context);
    return 0;
}

void feed_open(struct node *node)
{
    struct feed *feed = &node->feed;
    feed->slot = (unsigned)memory_attach(node);
    struct memory *books = memory_lock(node);
    ledger_subscribe(books, feed->slot, CHANNEL_MASK_DAEMON, false);
    memory_unlock(node);
    sender_init(&feed->sender, &books->store, feed->slot);
    if (reader_open(&feed->reader, &books->store, feed->slot, CHANNEL_MASK_DAEMON, NULL, 0) != 0)
        abort();
    sd_event_add_io(node->loop, &feed->bell, node->memory.slots[feed->slot].bell, EPOLLIN, on_bell,
                    node);
    must(feed->bell);
}

void feed_close(struct node *node)
{
    struct feed *feed = &node->feed;
    feed->bell = sd_event_source_disable_unref(feed->bell);
    reader_close(&feed->reader);
    bytes_clear(&feed->unposted);
}

/* The supervisor as a client of its own ring. */
#include "daemon/clients/own_client.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/ring/figures.h"

#define UNPOSTED_MAX (64 * MIB)

enum {
    TURN_MS = 10,
};

/* Its data follows it in the queue. */
struct unposted {
    int to;
    char channel[RING_CHANNEL_MAX + 1];
    size_t size;
};

static void post_waiting(struct own_client *client)
{
    if (!client->shared->memory.store.header->accepting)
        bytes_clear(&client->unposted);
    if (client->unposted.size == 0)
        return;
    client->sender.slot->wake_client |= WAKE_ON_OUTCOME;
    while (client->unposted.size > 0) {
        struct unposted next;
        memcpy(&next, client->unposted.data, sizeof next);
        if (!sender_post(&client->sender, next.to, next.channel,
                         client->unposted.data + sizeof next, next.size))
            break;
        bytes_consume(&client->unposted, sizeof next + next.size);
    }
    if (client->unposted.size == 0)
        bytes_clear(&client->unposted);
    if (sender_must_ring(&client->sender))
        shared_memory_wake_engine(client->shared);
}

bool own_client_post(struct own_client *client, int to, const char *channel, const void *data,
                     size_t size)
{
    if (!client->shared->memory.store.header->accepting || size > RING_MESSAGE_MAX ||
        client->unposted.size + size > UNPOSTED_MAX)
        return false;
    struct unposted header = { .to = to, .size = size };
    text_copy(header.channel, sizeof header.channel, channel);
    bytes_append(&client->unposted, &header, sizeof header);
    bytes_append(&client->unposted, data, size);
    post_waiting(client);
    return true;
}

static void hear_until(struct own_client *client, uint64_t deadline_ms)
{
    client->sender.slot->wake_client |= WAKE_ON_EVENT;
    struct ring_event event;
    int result;
    while ((result = reader_next(&client->reader, &event)) == 0) {
        if (event.kind != RING_EVENT_MESSAGE || client->reader.entry.slot == STORE_SLOT_OF_DAEMON ||
            strcmp(event.channel, FIGURES_CHANNEL) == 0)
            client->hooks.hear(client->hooks.context, &event);
        if (clock_now_ms() >= deadline_ms)
            break;
    }
    if (result == 0)
        eventfd_write(sd_event_source_get_io_fd(client->bell), 1);
    else if (result != RING_ETIMEOUT)
        client->hooks.fail(client->hooks.context, "cannot read this node's own spool of messages");
    post_waiting(client);
}

void own_client_drain(struct own_client *client)
{
    hear_until(client, UINT64_MAX);
}

void own_client_poll(struct own_client *client)
{
    hear_until(client, clock_now_ms() + TURN_MS);
}

static int on_bell(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    own_client_poll(context);
    return 0;
}

int own_client_open(struct own_client *client, sd_event *loop, struct attachments *attachments,
                    const struct own_client_hooks *hooks, struct error *error)
{
    struct shared_memory *shared = attachments->shared;
    *client = (struct own_client){ .hooks = *hooks, .shared = shared };
    int slot = attachments_add(attachments, ATTACHMENT_OWN, error);
    if (slot < 0)
        return -1;
    attachments_subscribe(attachments, (unsigned)slot, 0, CHANNEL_MASK_DAEMON, "", false);
    const struct memory *memory = &shared->memory;
    sender_init(&client->sender, &memory->store, memory->slots[slot]);
    if (reader_open(&client->reader, &memory->store, memory->slots[slot], CHANNEL_MASK_DAEMON, NULL,
                    0) != 0)
        abort();
    assert(slot == STORE_SLOT_OF_DAEMON);
    client->reader.wary = true;
    sd_event_add_io(loop, &client->bell, shared->bells[slot], EPOLLIN, on_bell, client);
    must(client->bell);
    return 0;
}

void own_client_close(struct own_client *client)
{
    client->bell = sd_event_source_disable_unref(client->bell);
    reader_close(&client->reader);
    bytes_clear(&client->unposted);
}

/* An authenticated, encrypted connection between two daemons, carrying records.
 *
 * Each side's first record introduces it; the dialler's also names the service that it wants. As
 * with streams, no call here calls back, and `closed` is always the last event. */
#ifndef DAEMON_NET_CHANNEL_H
#define DAEMON_NET_CHANNEL_H

#include <jansson.h>
#include <sys/queue.h>

#include "daemon/core/view.h"
#include "daemon/net/handshake.h"
#include "lib/base/address.h"
#include "lib/base/stream.h"

#define CHANNEL_RECORD_MAX MIB

struct node;
struct channel;

enum channel_fault {
    FAULT_NONE,        /* closed in the ordinary way, or by the network */
    FAULT_UNREACHABLE, /* nothing listens there */
    FAULT_NOT_RINGD,
    FAULT_VERSION,
    FAULT_WRONG_KEY,
    FAULT_TOKEN,
};

struct channel_events {
    void (*opened)(struct channel *channel); /* a dialled one; may be NULL */
    void (*record)(struct channel *channel, const unsigned char *bytes, size_t size);
    void (*drained)(struct channel *channel); /* may be NULL */
    void (*closed)(struct channel *channel);  /* see `fault` and `reason`; it is freed on return */
};

struct channel {
    struct node *node;
    struct stream stream;
    const struct channel_events *events; /* NULL while the dialler is a stranger */
    void *owner;

    bool dialled;
    bool keyed; /* the hellos have been exchanged */
    bool open;
    struct address remote;
    uint64_t token_id;
    struct secret secret;
    struct handshake handshake;
    struct bytes unsent;  /* records given before the keys exist, each after its 32-bit size */
    uint64_t deadline_ms; /* of the handshake */

    /* From the peer's introduction. */
    uint64_t peer_id;
    uint64_t peer_session;
    uint64_t peer_ring;
    char peer_name[NODE_NAME_SIZE];

    enum channel_fault fault;
    struct error reason;
    TAILQ_ENTRY(channel) in_node;
};

TAILQ_HEAD(channel_list, channel);

/* Dial a service, proving the ring's key, or `token` if that is not NULL. Records may be sent at
 * once. A connection that cannot even begin is reported by `closed` too. */
struct channel *channel_dial(struct node *node, const struct address *address, const char *service,
                             const struct token *token, const struct channel_events *events,
                             void *owner);

/* Begin the handshake on an accepted socket. If it succeeds, control_serve() is called. */
struct channel *channel_accept(struct node *node, int fd, const struct address *remote);

void channel_send(struct channel *channel, const void *bytes, size_t size);

/* Takes the reference to `value`. */
void channel_send_json(struct channel *channel, json_t *value);

/* Bytes that wait to be written. */
size_t channel_backlog(const struct channel *channel);

/* Close: with an errno value at once, and with 0 after writing what is queued. */
void channel_end(struct channel *channel, int error);

/* Close and free at once, calling `closed`. Not from that channel's own events. */
void channel_destroy(struct channel *channel);

#endif

/* An authenticated, encrypted connection between two daemons, carrying records.
 *
 * After the hellos comes TLS, and in that a frame for each record. Each side's first record
 * introduces it; the dialler's also names the service that it wants. As with streams, no call here
 * calls back, and `closed` is always the last event. tls_init() must have been called. */
#ifndef DAEMON_NET_CONNECTION_H
#define DAEMON_NET_CONNECTION_H

#include <jansson.h>
#include <sys/queue.h>

#include "daemon/net/legacy.h"
#include "daemon/net/tls.h"
#include "lib/base/address.h"
#include "lib/base/stream.h"
#include "lib/base/util.h"

#define CONNECTION_RECORD_MAX MIB

#define ADVICE_ON_OTHER_RING                                                                      \
    "To move this node there, run \"ringctl leave\" here or empty its state directory, and join " \
    "again"

struct connection;

struct endpoint_hooks {
    void *context;
    uint64_t (*ring)(void *context); /* the id of this end's ring, or 0 */
    /* Whether a token is good. If so, *secret is what its holder must prove. */
    enum hello_verdict (*check_token)(void *context, uint64_t token_id, struct secret *secret);
    /* A dialler has authenticated. It is refused unless connection_adopt() is called. */
    void (*serve)(void *context, struct connection *connection, const char *service);
    /* A peer has proved the next key. Needed only if there is one. */
    void (*next_key_proved)(void *context);
};

/* This end of all connections. The owner sets the hooks, the keys and `require_tls`, at any time.
 */
struct endpoint {
    sd_event *loop;
    struct endpoint_hooks hooks; /* all zeros to serve nobody */
    uint64_t id;
    uint64_t session;
    char name[NODE_NAME_SIZE];
    bool has_key;
    struct ring_key key;
    struct ring_key next_key; /* used only with a peer that says it is the ring's key by now */
    uint64_t key_since;       /* the view that last replaced the key, or 0; for refusals */
    bool require_tls;
    struct address bound; /* calls go out from it, unless it is every address */
    uint64_t failure_ms;
    TAILQ_HEAD(, connection) connections; /* the oldest first */
};

/* Of `self` it takes the id, session and name, by which this end introduces itself. */
void endpoint_open(struct endpoint *endpoint, sd_event *loop, const struct node_record *self,
                   uint64_t failure_ms);

/* Destroy every connection, and wipe the keys. */
void endpoint_close(struct endpoint *endpoint);

/* End the connections from addresses that this machine no longer has. */
void endpoint_drop_stranded(struct endpoint *endpoint);

/* Whether a handshake that began before the key was replaced could still let a dialler in. */
bool endpoint_admits_by_old_key(const struct endpoint *endpoint);

/* End the handshakes that have taken too long. */
void endpoint_tick(struct endpoint *endpoint, uint64_t now_ms);

enum connection_fault {
    FAULT_NONE,        /* closed in the ordinary way, or by the network */
    FAULT_UNREACHABLE, /* nothing listens there */
    FAULT_NOT_RINGD,
    FAULT_VERSION,
    FAULT_WRONG_KEY,
    FAULT_TOKEN,
};

/* Any may be NULL. */
struct connection_events {
    void (*opened)(struct connection *connection); /* a dialled one */
    void (*record)(struct connection *connection, const unsigned char *bytes, size_t size);
    void (*drained)(struct connection *connection);
    void (*closed)(struct connection *connection); /* see `fault` and `reason`. It is then freed */
};

struct connection {
    struct endpoint *endpoint;
    struct stream stream;
    const struct connection_events *events; /* NULL while the dialler is a stranger */
    void *owner;

    bool dialled;
    enum {
        STAGE_HELLO,
        STAGE_HANDSHAKE,
        STAGE_KEYED, /* records can be sent */
    } stage;
    bool open; /* the peer has proved the secret, and introduced itself */
    struct address remote;
    uint64_t token_id;
    uint64_t key_id; /* of the ring's key that it is to prove; 0 with a token */
    struct secret secret;
    struct hellos hellos;
    struct tls *tls; /* NULL with a peer of an earlier release */
    struct legacy_session legacy;
    struct bytes plain;   /* what TLS has opened of the next record */
    struct bytes unsent;  /* a frame for each record that was given before the keys existed */
    uint64_t deadline_ms; /* of the handshake */
    uint64_t
        answer_by_ms; /* of the peer's hello, if the dialler sets one. No token is spent by then */

    /* From the peer's introduction. */
    uint64_t peer_id;
    uint64_t peer_session;
    uint64_t peer_ring;
    char peer_name[NODE_NAME_SIZE];

    enum connection_fault fault;
    struct error reason;
    TAILQ_ENTRY(connection) in_endpoint;
};

/* Dial a service, proving the ring's key, or `token` if that is not NULL. Records may be sent at
 * once. A connection that cannot even begin is reported by `closed` too. */
struct connection *connection_dial(struct endpoint *endpoint, const struct address *address,
                                   const char *service, const struct token *token,
                                   const struct connection_events *events, void *owner);

/* Begin the handshake on an accepted socket, which this takes over as stream_open() does. */
struct connection *connection_accept(struct endpoint *endpoint, int fd,
                                     const struct address *remote);

void connection_adopt(struct connection *connection, const struct connection_events *events,
                      void *owner);

void connection_send(struct connection *connection, const void *bytes, size_t size);

/* Takes the reference to `value`. */
void connection_send_json(struct connection *connection, json_t *value);

/* Whether it rests on a key that has been replaced since. */
bool connection_has_old_key(const struct connection *connection);

/* Bytes that wait to be written. */
size_t connection_backlog(const struct connection *connection);

/* Close: with an errno value at once, and with 0 after writing what is queued. */
void connection_end(struct connection *connection, int error);

/* Close and free at once, calling `closed`. Not from that connection's own events. */
void connection_destroy(struct connection *connection);

#endif

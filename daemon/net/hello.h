/* The hello: what each end of a control connection says first, in the clear. It settles the
 * protocol level and which secret is to be proved, and lets a refusal name its cause. The handshake
 * that follows covers both hellos, so it fails if either was altered. */
#ifndef DAEMON_NET_HELLO_H
#define DAEMON_NET_HELLO_H

#include <stddef.h>

#include "daemon/core/view.h"

enum {
    TLS_PROTOCOL = 4, /* two ends that both speak this level, or a later one, use TLS */
};

enum hello_verdict {
    HELLO_GO_ON,
    HELLO_NO_COMMON_VERSION,
    HELLO_TOKEN_UNKNOWN,
    HELLO_TOKEN_USED,
    HELLO_TOKEN_EXPIRED,
    HELLO_NO_KEY_YET, /* the listener is itself still joining */
};

/* The same in every version, so that any two can tell each other that they differ. */
struct hello {
    char magic[8];
    struct levels speaks;
    union {
        uint32_t verdict;  /* the listener's */
        uint32_t key_hint; /* the dialler's: the low bits of the id of its ring's key */
    };
    uint64_t label; /* the dialler's token id, or 0 for the ring's key; the listener's ring id */
    union {
        unsigned char legacy_key[32];
        struct { /* the listener's, if TLS is to follow */
            uint64_t key_id;
            uint64_t key_since;
        };
    };
};

struct hellos {
    struct hello dialler;
    struct hello listener;
};

struct hello hello_make(uint16_t oldest, uint64_t label);

/* Whether these first bytes, however few, could begin a hello. */
bool hello_plausible(const void *bytes, size_t size);

/* The newest level that both speak, or 0. */
uint16_t hellos_level(const struct hellos *hellos);

#endif

/* All that passes between the supervisor and its engine. They come from one build, so nothing here
 * has a version. */
#ifndef DAEMON_ENGINE_CONTRACT_H
#define DAEMON_ENGINE_CONTRACT_H

#include <errno.h>
#include <pthread.h>

#include "daemon/core/membership/core.h"
#include "daemon/core/traffic/traffic.h"

/* The descriptors that an engine inherits. */
enum {
    ENGINE_FD_COMMANDS = 3, /* SOCK_SEQPACKET: engine_command one way, engine_report the other */
    ENGINE_FD_PMI,
    ENGINE_FD_STORE,
    ENGINE_FD_SHARED,
    ENGINE_FD_DOORBELL, /* an eventfd, rung by the supervisor and by clients */
    ENGINE_FD_SLOTS,    /* SOCK_SEQPACKET: engine_slot, from the supervisor */
    ENGINE_FD_END,
};

enum {
    /* An MPI message on a link, header and seal included. libfabric copies and queues a message of
     * up to FI_TCP_MAX_INJECT bytes. With a larger one, a dead peer would abort the sender. */
    FRAME_BYTES = 131072,
    FRAME_OLD_BYTES = 32768, /* all that a node can receive below FRAME_LEVEL */
    FRAME_LEVEL = 4,
    LINK_KEY_BYTES = 32,
    SERVICE_NAME_SIZE = 48,
    ENGINE_EXIT_UNFIT = 3, /* this MPICH cannot make links, so another engine would do no better */
};

/* Set in an engine's environment if an earlier one got ready, so that MPICH is probed only once. */
#define ENGINE_PROVEN_VARIABLE "RINGD_MPICH_PROVEN"

#define ORDER_WINDOW_BYTES (4 * MIB) /* at most: see window.h */

/* What the supervisor and the engine share, and clients do not. */
struct engine_shared {
    pthread_mutex_t
        lock; /* robust. Guards `links`, the ledger and the daemon's writes to the store */
    struct link_name links[SIDE_COUNT]; /* the same on both sides in a ring of two */
    uint64_t links_revision;

    /* Set before the first engine starts. */
    uint64_t beat_ms; /* between heartbeats on links */

    _Atomic uint64_t pass; /* that both ends have while they make a link, or 0: see compat/gate.h */
    _Atomic bool encrypt;
    _Atomic uint32_t spin_us;
    _Atomic uint64_t commands; /* sent so far, so that a busy engine need not poll the socket */

    /* Counters by which the supervisor sees that the engine and its links are alive. */
    alignas(64) _Atomic uint64_t pulse;
    _Atomic uint64_t frames_received[SIDE_COUNT];
    _Atomic uint64_t bytes_received[SIDE_COUNT];
    _Atomic uint64_t bytes_sent[SIDE_COUNT];

    alignas(64) unsigned char ledger[];
};

/* What each of a supervisor's engines is given. */
struct engine_inheritance {
    struct engine_shared *shared;
    int shared_fd;
    int store_fd;
    int doorbell;
    int slots_fd;
};

/* Comes with an attachment's memory and its bell. One that the ledger no longer has is ignored. */
struct engine_slot {
    uint64_t slot;
    uint64_t serial;
};

enum engine_command_type {
    COMMAND_ACCEPT,
    COMMAND_CONNECT,
};

struct engine_command {
    enum engine_command_type type;
    struct link_name link;
    char
        service[SERVICE_NAME_SIZE]; /* CONNECT: the name under which the peer's port is published */
    unsigned char keys[2][LINK_KEY_BYTES]; /* for frames from the acceptor, and to it */
};

#endif

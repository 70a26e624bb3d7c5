/* An MPI link to a neighbour: posted receives, seals and credits. Only the worker uses one. */
#ifndef DAEMON_ENGINE_LINK_H
#define DAEMON_ENGINE_LINK_H

#include <mpi.h>

#include "daemon/engine/seal.h"

enum {
    LINK_CREDITS = 32, /* frames of each type in flight, and so the receives that are posted */
};

struct frame_header {
    uint64_t view;
    uint16_t credits[FRAME_TYPE_COUNT]; /* returned. Only type-B frames do: they never wait long */
    uint32_t encrypted;
};

#define FRAME_PAYLOAD_BYTES (FRAME_BYTES - sizeof(struct frame_header) - SEAL_BYTES)
#define FRAME_OLD_PAYLOAD_BYTES (FRAME_OLD_BYTES - sizeof(struct frame_header) - SEAL_BYTES)

struct frame {
    struct frame_header header;
    unsigned char payload[FRAME_PAYLOAD_BYTES + SEAL_BYTES];
};

/* The posted receives of one type, which complete in turn. */
struct inflow {
    struct frame *frames;
    MPI_Request requests[LINK_CREDITS];
    unsigned oldest;
    bool arrived; /* the oldest has been opened, and waits to be absorbed */
    size_t payload_size;
    uint16_t credits_owed;
};

struct link {
    struct link_name name;
    MPI_Comm comm;
    const char *dead; /* why nothing more is sent or believed, or NULL */
    bool mourned;     /* the supervisor has been told */
    struct seal sending;
    struct seal receiving;
    struct inflow inflows[FRAME_TYPE_COUNT];
    unsigned credits[FRAME_TYPE_COUNT];
    uint64_t retired_ms; /* when the view stopped needing it, or 0 */
};

/* Take over a new intercommunicator and post its receives. */
struct link *link_open(MPI_Comm comm, const struct engine_command *command);

/* Abandon a link without a word to the peer, which may be dead. */
void link_close(struct link *link);

/* The request to test for a type's next frame, or NULL if none is awaited. */
MPI_Request *link_awaited(struct link *link, enum frame_type type);

/* That request has completed. Returns whether the frame is genuine; if not, the link is dead. */
bool link_arrive(struct link *link, enum frame_type type, const MPI_Status *status);

static inline struct frame *link_arrived_frame(struct link *link, enum frame_type type)
{
    return &link->inflows[type].frames[link->inflows[type].oldest];
}

/* The arrived frame is done with: post its buffer again. */
void link_release(struct link *link, enum frame_type type);

/* Seal a frame in place and send it. One with a payload spends a credit. An empty type-B frame is
 * a heartbeat, and needs none. */
void link_send(struct link *link, enum frame_type type, struct frame *frame, size_t payload_size);

/* Whether enough credits are owed to send a heartbeat just for them. */
bool link_owes_credits(const struct link *link);

#endif

/* An MPI link to a neighbour. */
#include "daemon/engine/link.h"

#include <sys/mman.h>

#include "lib/base/alloc.h"

static_assert(sizeof(struct frame) == FRAME_BYTES, "a frame has no padding");

#define INFLOW_BYTES (LINK_CREDITS * sizeof(struct frame))

/* MPICH reuses context ids, so a late frame of an earlier link must not match by its tag either.
 * The standard promises tags up to 32767. */
static int tag_of(const struct link *link, enum frame_type type)
{
    return (int)(link->name.born % 16384) * FRAME_TYPE_COUNT + (int)type;
}

static void post(struct link *link, enum frame_type type, unsigned index)
{
    struct inflow *inflow = &link->inflows[type];
    if (MPI_Irecv(&inflow->frames[index], FRAME_BYTES, MPI_BYTE, 0, tag_of(link, type), link->comm,
                  &inflow->requests[index]) != MPI_SUCCESS) {
        inflow->requests[index] = MPI_REQUEST_NULL;
        link->dead = "MPI_Irecv failed";
    }
}

struct link *link_open(MPI_Comm comm, const struct engine_command *command)
{
    struct link *link = must(calloc(1, sizeof *link));
    link->name = command->link;
    link->comm = comm;
    bool connected = command->type == COMMAND_CONNECT;
    if (!seal_init(&link->sending, command->keys[connected]) ||
        !seal_init(&link->receiving, command->keys[!connected]))
        link->dead = "OpenSSL has no AES-GCM";
    for (unsigned type = 0; type < FRAME_TYPE_COUNT; type++) {
        /* Mapped, so that pages cost nothing until a frame fills them and go back with the link. */
        void *frames =
            mmap(NULL, INFLOW_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        link->inflows[type].frames = must(frames == MAP_FAILED ? NULL : frames);
        link->credits[type] = LINK_CREDITS;
        for (unsigned i = 0; i < LINK_CREDITS; i++)
            post(link, type, i);
    }
    return link;
}

void link_close(struct link *link)
{
    for (unsigned type = 0; type < FRAME_TYPE_COUNT; type++) {
        struct inflow *inflow = &link->inflows[type];
        bool idle = true;
        for (unsigned i = 0; i < LINK_CREDITS; i++) {
            int done = 1;
            if (inflow->requests[i] != MPI_REQUEST_NULL) {
                MPI_Cancel(&inflow->requests[i]);
                MPI_Test(&inflow->requests[i], &done, MPI_STATUS_IGNORE);
            }
            if (!done)
                MPI_Request_free(&inflow->requests[i]);
            idle &= done != 0;
        }
        /* A receive that has begun cannot be cancelled, so its buffer must stay addressable. */
        if (idle)
            munmap(inflow->frames, INFLOW_BYTES);
        else
            madvise(inflow->frames, INFLOW_BYTES, MADV_DONTNEED);
    }
    MPI_Comm_free(&link->comm);
    seal_close(&link->sending);
    seal_close(&link->receiving);
    free(link);
}

MPI_Request *link_awaited(struct link *link, enum frame_type type)
{
    struct inflow *inflow = &link->inflows[type];
    return link->dead || inflow->arrived ? NULL : &inflow->requests[inflow->oldest];
}

static size_t clear_size(const struct frame *frame, size_t size)
{
    return frame->header.encrypted ? sizeof frame->header : size;
}

bool link_arrive(struct link *link, enum frame_type type, const MPI_Status *status)
{
    struct inflow *inflow = &link->inflows[type];
    struct frame *frame = link_arrived_frame(link, type);
    int count = 0;
    MPI_Get_count(status, MPI_BYTE, &count);
    size_t size = (size_t)count - SEAL_BYTES;
    if (count < (int)(sizeof frame->header + SEAL_BYTES) ||
        !seal_open(&link->receiving, type, (unsigned char *)frame, clear_size(frame, size), size)) {
        link->dead = "a frame was cut short, lost or forged";
        return false;
    }
    for (unsigned i = 0; i < FRAME_TYPE_COUNT; i++)
        link->credits[i] += frame->header.credits[i];
    inflow->payload_size = size - sizeof frame->header;
    inflow->arrived = true;
    return true;
}

void link_release(struct link *link, enum frame_type type)
{
    struct inflow *inflow = &link->inflows[type];
    inflow->credits_owed += inflow->payload_size > 0;
    inflow->arrived = false;
    post(link, type, inflow->oldest);
    inflow->oldest = (inflow->oldest + 1) % LINK_CREDITS;
}

void link_send(struct link *link, enum frame_type type, struct frame *frame, size_t payload_size)
{
    for (unsigned i = 0; i < FRAME_TYPE_COUNT; i++) {
        frame->header.credits[i] = type == FRAME_B ? link->inflows[i].credits_owed : 0;
        link->inflows[i].credits_owed -= frame->header.credits[i];
    }
    link->credits[type] -= payload_size > 0;
    size_t size = sizeof frame->header + payload_size;
    /* This returns at once, since the frame is injected; an error means the connection is gone. */
    if (!seal_apply(&link->sending, type, (unsigned char *)frame, clear_size(frame, size), size) ||
        MPI_Send(frame, (int)(size + SEAL_BYTES), MPI_BYTE, 0, tag_of(link, type), link->comm) !=
            MPI_SUCCESS)
        link->dead = "its connection is gone";
}

bool link_owes_credits(const struct link *link)
{
    return link->inflows[FRAME_A].credits_owed >= LINK_CREDITS / 4 ||
           link->inflows[FRAME_B].credits_owed >= LINK_CREDITS / 4;
}

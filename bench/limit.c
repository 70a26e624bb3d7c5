/* The limit that ringd is measured against: frames passed round a ring of bare MPI processes, with
 * no protocol and no seal. Usage: limit FRAME_BYTES FRAMES_IN_FLIGHT MILLISECONDS. Rank 0 prints
 * the laps made and their time as JSON. */
#include <err.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    WINDOW_MAX = 64,
};

struct header {
    uint64_t number;
    uint64_t final;
};

/* A frame's buffer is being received into, or sent from, by its one request. */
struct slot {
    struct header *frame;
    MPI_Request request;
};

static int left;
static int right;
static int frame_bytes;

/* MPI_Wait spins without yielding, which starves the others where processes outnumber cores. */
static void finish(struct slot *slot)
{
    for (int done = 0; MPI_Test(&slot->request, &done, MPI_STATUS_IGNORE), !done;)
        sched_yield();
}

static void start_send(struct slot *slot)
{
    MPI_Isend(slot->frame, frame_bytes, MPI_BYTE, right, 0, MPI_COMM_WORLD, &slot->request);
}

static void start_receive(struct slot *slot)
{
    MPI_Irecv(slot->frame, frame_bytes, MPI_BYTE, left, 0, MPI_COMM_WORLD, &slot->request);
}

/* Pass frames on until `window` final ones have come by. Rank 0 renumbers each frame that returns,
 * and marks it final once the time is up. Receives are posted `window` frames ahead, in the half
 * of the slots that is not sending. Returns the number of frames received. */
static uint64_t circulate(struct slot *slots, uint64_t window, bool origin, uint64_t end_us)
{
    for (uint64_t i = 0; i < window; i++) {
        start_receive(&slots[i]);
        slots[window + i].frame->number = i;
        if (origin)
            start_send(&slots[window + i]);
    }
    uint64_t number = 0;
    for (uint64_t finals = 0; finals < window; number++) {
        struct slot *slot = &slots[number % (2 * window)];
        struct slot *ahead = &slots[(number + window) % (2 * window)];
        finish(slot);
        if (slot->frame->number != number)
            errx(1, "a frame came out of order");
        bool final = slot->frame->final;
        finals += final;
        if (origin)
            *slot->frame = (struct header){ number + window, clock_now_us() >= end_us };
        if (!origin || !final)
            start_send(slot);
        finish(ahead);
        if (!final)
            start_receive(ahead);
    }
    for (uint64_t i = 0; i < 2 * window; i++)
        finish(&slots[i]);
    return number;
}

int main(int argc, char **argv)
{
    uint64_t size = 0;
    uint64_t window = 0;
    uint64_t duration_ms = 0;
    if (argc != 4 || !text_to_number(argv[1], sizeof(struct header), 16 * MIB, &size) ||
        !text_to_number(argv[2], 1, WINDOW_MAX, &window) ||
        !text_to_number(argv[3], 1, INT32_MAX, &duration_ms))
        errx(2, "usage: limit FRAME_BYTES FRAMES_IN_FLIGHT MILLISECONDS");

    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;
    frame_bytes = (int)size;

    static struct slot slots[2 * WINDOW_MAX];
    for (uint64_t i = 0; i < 2 * window; i++) {
        slots[i] = (struct slot){ calloc(1, size), MPI_REQUEST_NULL };
        if (slots[i].frame == NULL)
            errx(1, "out of memory");
    }

    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t start_us = clock_now_us();
    uint64_t laps = circulate(slots, window, rank == 0, start_us + duration_ms * 1000);
    if (rank == 0)
        printf("{\"laps\": %ju, \"elapsed_us\": %ju}\n", (uintmax_t)laps,
               (uintmax_t)(clock_now_us() - start_us));
    MPI_Barrier(MPI_COMM_WORLD); /* a send that MPI calls complete may still be queued here */
    MPI_Finalize();
    return 0;
}

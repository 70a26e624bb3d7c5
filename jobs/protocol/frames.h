/* What a job's coordinator and its agent on one node say to each other through a tunnel.
 *
 * The framing is lib/base/frame.h's. A frame's body is a type byte, a 32-bit little-endian process
 * number and the payload; an empty body means nothing.
 * "Fields" are NUL-terminated KEY=VALUE strings, so that arguments and paths may hold any
 * other byte; a key may repeat, and unknown keys are ignored. The coordinator numbers processes.
 *
 * An agent always reads its tunnel, so that it sees a stop or a hang-up at once. Input is therefore
 * bounded by a window, and output by the tunnel's own back-pressure. */
#ifndef JOBS_PROTOCOL_FRAMES_H
#define JOBS_PROTOCOL_FRAMES_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"

#define AGENT_VERSION "2"

enum {
    AGENT_HEADER_BYTES = 5, /* of a body, before the payload */
    AGENT_PAYLOAD_MAX = 8 * 1024 * 1024,
    AGENT_CHUNK_BYTES = 64 * 1024,        /* of a stream or file in one frame */
    AGENT_INPUT_WINDOW = 4 * 1024 * 1024, /* input sent to a process and not yet taken */
    AGENT_GRACE_MS = 2000,                /* from a stop's signal to SIGKILL */
};

enum agent_frame {
    /* To the agent. */
    AGENT_SETUP = 1, /* first of all; fields version, job, directory */
    AGENT_FILE,      /* a copy begins; fields name, mode, mtime, and program if it is that */
    AGENT_FILE_DATA, /* its next bytes */
    AGENT_START,     /* after all copies; fields arg..., env..., and optionally directory, copied
                      * (run the copied program), pmi, shm... (a segment to remove afterwards), input
                      * (from the tunnel), channel (input as type-B messages on it), trace_io */
    AGENT_INPUT,     /* bytes for standard input; none for its end */
    AGENT_READ,      /* field path: a small file, as the process would open it */
    AGENT_KILL,      /* end one process now */
    AGENT_STOP,      /* field signal: end every process and clean up */

    /* Both ways: bytes on a process's PMI socket. */
    AGENT_PMI = 32,

    /* From the agent. */
    AGENT_STARTED = 64,
    AGENT_STDOUT,
    AGENT_STDERR,
    AGENT_TAKEN,      /* field bytes: that much more input was written to the process */
    AGENT_CONTENT,    /* the answer to AGENT_READ */
    AGENT_UNREADABLE, /* or else why not, in words */
    AGENT_ENDED,      /* field status or signal; with field error, it never started */
    AGENT_NOTE,       /* words for the user */
    AGENT_FOREIGN,    /* the path or name of another MPI's library, which the process uses */
    AGENT_QUIT,       /* the agent is stopping unasked; field error, or killed */
    AGENT_GOODBYE,    /* last of all: nothing of the job is left on the node */
    AGENT_READY,      /* the answer to AGENT_SETUP; until then only AGENT_STOP may follow that */
};

struct frame {
    enum agent_frame type;
    uint32_t process;
    struct bytes payload; /* borrowed */
};

void frames_append(struct bytes *queue, enum agent_frame type, uint32_t process, const void *data,
                   size_t size);

/* Returns false if the body is too short to be a frame. */
bool frames_parse(void *body, size_t size, struct frame *frame);

#endif

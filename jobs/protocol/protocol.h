/* What a job's coordinator (ringctl) and its agent on one node say to each other through a tunnel.
 *
 * A frame is a 32-bit payload size, a 32-bit process number (both big-endian), a type byte and the
 * payload. "Fields" are NUL-terminated KEY=VALUE strings, so that arguments and paths may hold any
 * other byte; a key may repeat, and unknown keys are ignored. The coordinator numbers processes.
 *
 * An agent always reads its tunnel, so that it sees a stop or a hang-up at once. Input is therefore
 * bounded by a window, and output by the tunnel's own back-pressure. */
#ifndef JOBS_PROTOCOL_PROTOCOL_H
#define JOBS_PROTOCOL_PROTOCOL_H

#define AGENT_VERSION "1"

enum {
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
};

#endif

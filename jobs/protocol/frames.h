/* What is said to an agent, and by it. It takes any number of connections: from its job's
 * coordinator, from readers of its log, and from its daemon.
 *
 * The framing is lib/base/frame.h's. A frame's body is a type byte, a process's number in 32 bits,
 * another number in 64, both little-endian, and the payload.
 * "Fields" are NUL-terminated KEY=VALUE strings, so that arguments and paths may hold any other
 * byte; a key may repeat.
 *
 * An agent outlives upgrades, and its log is made of these frames. So types keep their numbers, and
 * both sides ignore a type or a field that they do not know. */
#ifndef JOBS_PROTOCOL_FRAMES_H
#define JOBS_PROTOCOL_FRAMES_H

#include <jansson.h>
#include <stdbool.h>

#include "jobs/protocol/fields.h"

/* The set-ups of queued jobs are on disk with this in them, so an agent must take those of every
 * release. */
#define AGENT_VERSION "4"

/* After the path of a daemon's socket: the directory of its agents' sockets. It goes when the node
 * leaves its ring for good. */
#define AGENT_SOCKETS_SUFFIX ".jobs"

enum {
    AGENT_HEADER_BYTES = 13, /* of a body, before the payload */
    AGENT_PAYLOAD_MAX = 8 * 1024 * 1024,
    AGENT_CHUNK_BYTES = 64 * 1024,        /* of a stream or file in one frame */
    AGENT_INPUT_WINDOW = 4 * 1024 * 1024, /* input that was sent and not yet taken */
    AGENT_STORED_BYTES = 1024 * 1024,     /* of copies, between two reports at most */
    AGENT_RECENT_BYTES = 64 * 1024,
    AGENT_REQUEST_MAX = 1024 * 1024, /* of PMI; a longer one is cut off just beyond that */
};

enum agent_frame {
    /* From whoever supplies a new site, in this order. */
    /* Fields version, job, caller (a directory), command..., env..., umask, nice, limit..., and
     * optionally caller_id, holder, trace_io, grows (it may have to supply others),
     * address_grace_ms (for which it can do without its node's address), bind and cores, terminal
     * (a size, as below), and channel (input may come as type-B messages on it, each after its
     * offset in 64 bits). jobs/agent/limits.h explains time_ms and memory, and share.h slot...,
     * gpu... and gpus. A job that may restart has restarts, and may have checkpoint... and stdin,
     * escaped. With a number of 1, the supplier tells the user what AGENT_READY says. */
    AGENT_SETUP = 1,
    AGENT_FILE,      /* a copy; fields name, mode, mtime, size and hash or target, and program */
    AGENT_FILE_DATA, /* after AGENT_WANTED. process: a copy's index; number: an offset; its bytes */
    AGENT_SUPPLIED,  /* answered by AGENT_READY, or at any time by AGENT_STOPPING with an error */
    AGENT_READY,     /* number: 1 if the site is in a mere namesake of the caller's directory */
    AGENT_OFFERED,   /* after the last AGENT_FILE, if any; a channel that may bring the bytes */

    /* To the supplier. */
    AGENT_WANTED, /* a byte for each copy, 1 if it is lacking. process: 1 if it hears the channel */
    AGENT_STORED, /* process and number: those of the AGENT_FILE_DATA that it needs next */
    AGENT_MISSED, /* the same, and the channel will not bring that */
    AGENT_BUSY,   /* it is still at work */

    /* From a coordinator. Any of these may come twice. */
    AGENT_ATTACH = 16, /* number: its term. With a process of 1, it wants AGENT_SUPPLY too */
    AGENT_START,       /* fields env..., and optionally arg... (in place of the command), directory,
                        * copy (the program's name in the work directory), pmi, neighbours (processes at
                        * the site), shm... (a segment to remove afterwards), input, and for --restart:
                        * attempt, index (its number there), cause (of that       attempt) and grace_ms
                        * (if       there may be another) */
    AGENT_ANSWER,  /* number: the request; field line, and memo and value if one is to be kept */
    AGENT_READ,    /* field path: a small file, as the process would open it */
    AGENT_KILL,    /* end one process now */
    AGENT_STOP,    /* an order, as JSON; from anyone */
    AGENT_VERDICT, /* as JSON, how the job has ended, if that cannot be recorded yet. Passed on */
    AGENT_CALL,    /* number: that of a roll call; see jobs/coordinator/custody.h */

    /* To the coordinator: all so far after AGENT_ATTACH, and then each as it happens. */
    AGENT_ABSENT = 32, /* there is no such site here any more. To the daemon too, as it goes */
    AGENT_SUPERSEDED,  /* a later term has attached */
    AGENT_SUPPLY,      /* the set-up's fields; then setup_bytes, and folder, in the depot */
    AGENT_STOPPING,    /* the first order that it got */
    AGENT_STARTED,
    AGENT_MEMO,          /* fields memo and value; only after AGENT_ATTACH */
    AGENT_REQUEST,       /* number: one of its own; the bytes of a PMI request */
    AGENT_REQUEST_AGAIN, /* the same, for one that may have been served before */
    AGENT_CONTENT,       /* the answer to AGENT_READ */
    AGENT_UNREADABLE,    /* or else why not, in words */
    AGENT_ENDED,         /* field status or signal; with field error, it never started; with limit
                          * (time, memory or grace) and amount (ms or bytes), it has met that */
    AGENT_CLEAN,         /* number: the size of the log. Nothing of the job is left on the node */
    AGENT_REPORTED,      /* that was all so far */
    AGENT_OVERTIME,      /* number: the limit in ms that it has just met; its grace begins */
    AGENT_HOLDINGS,      /* the answer to AGENT_CALL, with its number */
    AGENT_NEWS,          /* the answer would be different now */

    /* From ringctl. */
    AGENT_WATCH = 48, /* number: send the log from this offset on; its token, if it has one. With a
                       * process of 1, a log of over AGENT_RECENT_BYTES is sent from its end */
    AGENT_INPUT,      /* number: an offset; bytes for standard input, or none for its end */
    AGENT_PAUSE,      /* number: 1 to stop the processes until 0 follows, or the holder changes */
    AGENT_SIGNAL,     /* number: a signal for each process; answered by AGENT_SIGNALLED */
    AGENT_INSPECT,    /* number: 1 for stacks too; answered by AGENT_INSPECTED */
    AGENT_RESIZE,     /* of the terminal; number: its rows times 65,536, plus its columns */

    /* The log. The number of each is the time, in microseconds since 1970. */
    AGENT_STDOUT = 64,
    AGENT_STDERR,
    AGENT_CLOSED,  /* no more comes from this process */
    AGENT_NOTE,    /* words for the user; from the coordinator too, and to it */
    AGENT_ATTEMPT, /* process: the attempt, after the first, that begins here; why, in words */
    AGENT_LOG_END = 79,

    /* To ringctl, besides the log. */
    AGENT_WATCHED = 80, /* first of all; number: the log's size now; fields from, received and
                         * taken, and by_tunnel if input cannot come on a channel */
    AGENT_MISSING,      /* number: the log goes on from this offset */
    AGENT_FINAL,        /* that was the whole log */
    AGENT_TAKEN,        /* number: so much input has been written to its process */
    AGENT_SIGNALLED,
    AGENT_INSPECTED, /* as JSON, a list of its processes */
    AGENT_EARLY,     /* in place of those two: it has yet to start any */

    /* From the daemon, plus an enum warden_word, with its detail as JSON. */
    AGENT_WARDEN = 96,

    /* The first frame to a node's server of files. The first two stand in place of AGENT_SETUP. */
    AGENT_DEPOSIT = 112, /* a set-up, to be kept with its copies */
    AGENT_PUT,           /* field destination, and into if that must be a directory */
    AGENT_FORWARD,       /* a deposit's id, to be sent to the node of the rank in `number`. Answered
                          * by AGENT_READY, AGENT_ABSENT or AGENT_STOPPING */
    AGENT_PACK,          /* field site, or job and deposit for a sweep. Answered by AGENT_PACKED,
                          * AGENT_NOTE for each file that is left out, and last AGENT_READY */
    AGENT_PACKED,        /* the next bytes of a tar archive */
    AGENT_WHO, /* fields caller and caller_id. AGENT_REPLY has uid and gid, and shared if that is
                  the same directory, or barred */

    /* About a sweep's results: see result.h. Each is answered by AGENT_REPLY. */
    AGENT_RESULTS = 128, /* number: a position. Those from there on, or some of them */
    AGENT_SLICE,     /* number: an offset in their log; process: a size. Frames, or AGENT_MISSING */
    AGENT_SELECTION, /* field deposit: the set-up that it holds */
    AGENT_KEEP_OUTPUT, /* the next frames of a batch's log */
    AGENT_KEEP,        /* its results. Answered once they are on disk */
    AGENT_REPLY,       /* with a process of 1, the words for a failure */
    AGENT_REPORT,      /* to the daemon: a batch's, as JSON */

    /* About pieces: see piece.h. These too are answered by AGENT_REPLY. */
    AGENT_SAVE = 144, /* number: a version; process: its pieces. Answered once it is kept */
    AGENT_PIECE, /* number: an offset; an id. The reply has a slice, and the piece's size as number
                  */
};

/* ringd-pmix sends its agent AGENT_REQUEST, with a number of its own, for a process or for this.
 * AGENT_ANSWER then has that number and the line, or nothing if the process has ended. It may
 * also send AGENT_STDERR. */
#define AGENT_ANY_PROCESS UINT32_MAX

struct frame {
    enum agent_frame type;
    uint32_t process;
    uint64_t number;
    struct bytes payload; /* borrowed */
};

/* A frame in which only the named members are set: FRAME(AGENT_KILL, .process = 3). */
#define FRAME(...) (&(struct frame){ .type = __VA_ARGS__ })

/* A payload that borrows these bytes, or this text without its NUL. */
struct bytes frames_bytes(const void *data, size_t size);
struct bytes frames_text(const char *text);

/* A payload for the caller to clear, and a new value or NULL. */
struct bytes frames_from_json(const json_t *json);
json_t *frames_to_json(const struct frame *frame);

/* The bytes that it takes in a stream or a log. */
size_t frames_size(const struct frame *frame);

/* All of it but the payload. */
void frames_write_head(char *head, const struct frame *frame);

void frames_append(struct bytes *queue, const struct frame *frame);

/* Returns false if the body is too short to be a frame. */
bool frames_parse(void *body, size_t size, struct frame *frame);

/* Take the next frame of a log from a queue. Returns false if it is not whole, or not a log's. */
bool frames_take_logged(struct bytes *queue, struct frame *frame);

static inline bool frames_is_logged(const struct frame *frame)
{
    return frame->type >= AGENT_STDOUT && frame->type <= AGENT_LOG_END;
}

#endif

/* A site's log on disk: the frames of its output, as one sequence of bytes.
 *
 * It is kept in segments, "logs/SITE.OFFSET" in the state directory. Each has LOG_HEADER, which
 * names the format, and then whole frames. Any may be missing, or cut short by a power cut. */
#ifndef JOBS_AGENT_LOG_H
#define JOBS_AGENT_LOG_H

#include <limits.h>

#include "jobs/protocol/frames.h"

#define LOG_HEADER "ringlog1"

/* Set the first four, and call log_open(). */
struct log {
    char directory[PATH_MAX];
    const char *site;
    const char *sockets;  /* the directory that has a name for each site that is still running */
    uint64_t limit_bytes; /* of all the node's logs */

    uint64_t end; /* the offset of the next frame */
    int fd;       /* of the segment being written, or -1 */
    uint64_t segment_end;
    bool is_durable; /* each segment is waited for */
    bool has_failed; /* something could not be written */
};

/* Where a reader is. Set `offset`, and -1 for `fd`. */
struct log_cursor {
    uint64_t offset;
    int fd;
    uint64_t start; /* of that segment */
};

/* With `finished`, learn its end from the disk, and never append. */
void log_open(struct log *log, bool finished);

/* Wait for the disk, and make room for later jobs. */
void log_close(struct log *log);

/* Add frames. If they cannot be written, their place in the sequence stays empty. */
void log_append(struct log *log, const struct bytes *frames);

/* Add what log_read() has given of another log, whose offset 0 is this one's `base`. */
void log_mirror(struct log *log, struct bytes frames, uint64_t base);

/* Go on with a log from `end`, dropping whatever follows that. The second returns whether all since
 * then is on disk. Nobody else may write to it in between. */
void log_resume(struct log *log, uint64_t end);
bool log_settle(struct log *log);

/* Remove it from the disk, and begin again at 0. */
void log_remove(struct log *log);

/* Add some frames to `out`, or else an AGENT_MISSING. The cursor must be before the end. */
void log_read(const struct log *log, struct log_cursor *cursor, struct bytes *out);
void log_cursor_close(struct log_cursor *cursor);

#endif

/* Those who read a site's log. One that has caught up is sent each frame as it comes, and the rest
 * read from the disk. Only the holder, the ringctl that has the job in the foreground, is waited
 * for, and only while it is connected. */
#ifndef JOBS_AGENT_READERS_H
#define JOBS_AGENT_READERS_H

#include <sys/queue.h>

#include "jobs/agent/log.h"
#include "jobs/core/record.h"
#include "jobs/protocol/wire.h"

/* All zeros is one that does not read. */
struct log_reader {
    LIST_ENTRY(log_reader) link;
    struct wire *wire;
    char token[RECORD_ID_SIZE];
    struct log_cursor cursor;
    bool finished;
};

/* Open the log, and leave the rest zero. */
struct readers {
    struct log log;
    LIST_HEAD(, log_reader) all;
    char holder[RECORD_ID_SIZE];
    bool final; /* the log is complete */
};

/* Obey an AGENT_WATCH, once it has been answered. */
void readers_add(struct readers *readers, struct log_reader *reader, struct wire *wire,
                 const struct frame *frame);
void readers_remove(struct log_reader *reader);

bool readers_is_holder(const struct readers *readers, const struct log_reader *reader);

/* Add to the log, unless it is complete. */
void readers_log(struct readers *readers, enum agent_frame type, uint32_t process,
                 struct bytes payload);

/* Send all a frame that is not part of the log. */
void readers_tell(struct readers *readers, const struct frame *frame);

/* Send each what it has room for. Returns whether the processes should wait. */
bool readers_serve(struct readers *readers);

#endif

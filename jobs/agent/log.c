/* A site's log on disk. */
#include "jobs/agent/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/agent/log_room.h"
#include "jobs/core/record.h"
#include "lib/base/file.h"
#include "lib/base/frame.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    HEADER_BYTES = sizeof LOG_HEADER - 1,
    READ_BYTES = 4 * AGENT_CHUNK_BYTES,
    SMALL_BYTES = 16 * 1024, /* a log up to this size makes room only for one job in so many: */
    SMALL_PERIOD = 32,
};

struct segment_path {
    char text[PATH_MAX];
};

static struct segment_path segment_path(const struct log *log, uint64_t start)
{
    struct segment_path path = { "" };
    text_append(path.text, sizeof path.text, "%s/%s.%" PRIu64, log->directory, log->site, start);
    return path;
}

/* The starts of the last segment that begins up to an offset, and of the first that begins after
 * it. UINT64_MAX stands for none. */
struct neighbours {
    uint64_t before;
    uint64_t after;
};

static struct neighbours find_neighbours(const struct log *log, uint64_t offset)
{
    struct neighbours found = { UINT64_MAX, UINT64_MAX };
    size_t length = strlen(log->site);
    DIR *directory = opendir(log->directory);
    for (const struct dirent *entry; directory != NULL && (entry = readdir(directory)) != NULL;) {
        uint64_t start;
        if (strncmp(entry->d_name, log->site, length) != 0 || entry->d_name[length] != '.' ||
            !text_to_number(entry->d_name + length + 1, 0, INT64_MAX, &start))
            continue;
        if (start > offset)
            found.after = MIN(found.after, start);
        else if (found.before == UINT64_MAX || start > found.before)
            found.before = start;
    }
    if (directory != NULL)
        closedir(directory);
    return found;
}

void log_open(struct log *log, bool finished)
{
    log->fd = -1;
    uint64_t last = finished ? find_neighbours(log, INT64_MAX).before : UINT64_MAX;
    struct stat status;
    if (last != UINT64_MAX && stat(segment_path(log, last).text, &status) == 0)
        log->end = last + (uint64_t)MAX(status.st_size - HEADER_BYTES, 0);
}

static void close_segment(struct log *log)
{
    if (log->fd >= 0 && log->is_durable && fdatasync(log->fd) != 0)
        log->has_failed = true;
    if (log->fd >= 0)
        close(log->fd);
    log->fd = -1;
}

void log_close(struct log *log)
{
    if (log->fd < 0)
        return;
    fsync(log->fd);
    close_segment(log);
    if (log->end > SMALL_BYTES || record_job_of_site(log->site) % SMALL_PERIOD == 0)
        log_room_make(log->directory, log->sockets, log->limit_bytes);
}

/* The lock tells those who make room that removing it would free nothing. */
static void begin_segment(struct log *log)
{
    if (log->fd >= 0)
        log_room_make(log->directory, log->sockets, log->limit_bytes);
    close_segment(log);
    mkdir(log->directory, 0700);
    struct segment_path path = segment_path(log, log->end);
    log->fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    log->segment_end = log->end + log_room_segment_bytes(log->directory, log->limit_bytes);
    flock(log->fd, LOCK_EX | LOCK_NB);
    if (log->fd >= 0 && write(log->fd, LOG_HEADER, HEADER_BYTES) != HEADER_BYTES) {
        unlink(path.text);
        close_segment(log);
    }
    if (log->fd >= 0 && log->is_durable && file_sync(log->directory) != 0)
        log->has_failed = true;
}

void log_append(struct log *log, const struct bytes *frames)
{
    if (log->fd < 0 || log->end >= log->segment_end)
        begin_segment(log);
    if (log->fd >= 0 && write(log->fd, frames->data, frames->size) != (ssize_t)frames->size) {
        close_segment(log);
        log_room_make(log->directory, log->sockets, log->limit_bytes);
    }
    log->has_failed |= log->fd < 0;
    log->end += frames->size;
}

void log_mirror(struct log *log, struct bytes frames, uint64_t base)
{
    struct bytes rest = frames, body;
    struct frame frame;
    size_t whole = 0;
    while (frames_take_logged(&rest, &frame))
        whole += frames_size(&frame);
    if (whole > 0) {
        frames.size = whole;
        log_append(log, &frames);
    } else if (frame_take(&frames, AGENT_HEADER_BYTES, &body) == FRAME_WHOLE &&
               frames_parse(body.data, body.size, &frame) && frame.type == AGENT_MISSING) {
        close_segment(log);
        log->end = base + frame.number;
    }
}

/* Returns the start of the last segment that is left, or UINT64_MAX. */
static uint64_t remove_from(struct log *log, uint64_t end)
{
    close_segment(log);
    log->end = end;
    uint64_t last;
    while ((last = find_neighbours(log, INT64_MAX).before) != UINT64_MAX && last >= end &&
           unlink(segment_path(log, last).text) == 0)
        continue;
    return last;
}

void log_resume(struct log *log, uint64_t end)
{
    uint64_t last = remove_from(log, end);
    log->is_durable = true;
    if (last >= end)
        return;
    off_t size = (off_t)(end - last) + HEADER_BYTES;
    log->fd = open(segment_path(log, last).text, O_WRONLY | O_APPEND | O_CLOEXEC);
    log->segment_end = last + log_room_segment_bytes(log->directory, log->limit_bytes);
    flock(log->fd, LOCK_EX | LOCK_NB);
    if (lseek(log->fd, 0, SEEK_END) < size || ftruncate(log->fd, size) != 0)
        close_segment(log);
}

bool log_settle(struct log *log)
{
    close_segment(log);
    return !log->has_failed;
}

void log_remove(struct log *log)
{
    remove_from(log, 0);
}

void log_cursor_close(struct log_cursor *cursor)
{
    if (cursor->fd >= 0)
        close(cursor->fd);
    cursor->fd = -1;
}

static void enter_segment(const struct log *log, struct log_cursor *cursor, uint64_t start)
{
    log_cursor_close(cursor);
    cursor->start = start;
    cursor->fd = open(segment_path(log, start).text, O_RDONLY | O_CLOEXEC);
    char header[HEADER_BYTES];
    if (cursor->fd >= 0 && (read(cursor->fd, header, HEADER_BYTES) != HEADER_BYTES ||
                            memcmp(header, LOG_HEADER, HEADER_BYTES) != 0))
        log_cursor_close(cursor);
}

/* Returns whether the cursor's segment has any there. */
static bool read_frames(struct log_cursor *cursor, struct bytes *out)
{
    if (cursor->fd < 0)
        return false;
    char *data = bytes_reserve(out, READ_BYTES);
    ssize_t size =
        pread(cursor->fd, data, READ_BYTES, (off_t)(cursor->offset - cursor->start) + HEADER_BYTES);
    struct bytes rest = frames_bytes(data, (size_t)MAX(size, 0));
    size_t whole = 0;
    for (struct frame frame; frames_take_logged(&rest, &frame);)
        whole += frames_size(&frame);
    out->size += whole;
    cursor->offset += whole;
    return whole > 0;
}

void log_read(const struct log *log, struct log_cursor *cursor, struct bytes *out)
{
    if (read_frames(cursor, out))
        return;
    enter_segment(log, cursor, cursor->offset);
    if (read_frames(cursor, out))
        return;
    struct neighbours found = find_neighbours(log, cursor->offset);
    if (found.before != UINT64_MAX)
        enter_segment(log, cursor, found.before);
    if (read_frames(cursor, out))
        return;
    log_cursor_close(cursor);
    cursor->offset = MIN(found.after, log->end);
    frames_append(out, FRAME(AGENT_MISSING, .number = cursor->offset));
}

/* A sweep's results on this node's disk. */
#include "jobs/agent/results.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "jobs/agent/log_room.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    HEADER_BYTES = sizeof RESULTS_HEADER - 1,
};

struct index {
    char directory[PATH_MAX];
    char path[PATH_MAX];
    int fd;
    uint64_t count;
    uint64_t end; /* of the last one's output */
};

static off_t place_of(uint64_t position)
{
    return (off_t)(HEADER_BYTES + position * RESULT_BYTES);
}

static bool read_last(const struct index *index, struct result *last)
{
    char data[RESULT_BYTES];
    struct bytes queue = frames_bytes(data, sizeof data);
    return pread(index->fd, data, sizeof data, place_of(index->count - 1)) == sizeof data &&
           result_take(&queue, last) && last->batch != 0;
}

/* A power cut may have left part of a result, or zeros, which then do not count. */
static bool open_index(struct index *index, const struct log *log, int flags)
{
    *index = (struct index){ 0 };
    text_append(index->directory, PATH_MAX, "%s/../" LOG_ROOM_RESULTS, log->directory);
    text_append(index->path, PATH_MAX, "%s/%s.0", index->directory, log->site);
    if (flags & O_CREAT) {
        mkdir(log->directory, 0700);
        mkdir(index->directory, 0700);
    }
    index->fd = open(index->path, flags | O_CLOEXEC, 0600);
    if (index->fd < 0 || flock(index->fd, flags & O_CREAT ? LOCK_EX : LOCK_SH) != 0)
        return false;
    char header[HEADER_BYTES];
    bool begun = read(index->fd, header, sizeof header) == sizeof header && header[0] != '\0';
    errno = EPROTO;
    if (begun && memcmp(header, RESULTS_HEADER, sizeof header) != 0)
        return false;
    if (begun)
        index->count = (uint64_t)(lseek(index->fd, 0, SEEK_END) - HEADER_BYTES) / RESULT_BYTES;
    struct result last = { 0 };
    while (index->count > 0 && !read_last(index, &last))
        index->count--;
    index->end = index->count > 0 ? last.offset + last.size : 0;
    return true;
}

static bool copy_output(const struct log *from, struct log *to, uint64_t base)
{
    struct log_cursor cursor = { .fd = -1 };
    log_resume(to, base);
    while (cursor.offset < from->end && !to->has_failed) {
        struct bytes frames = { 0 };
        log_read(from, &cursor, &frames);
        log_mirror(to, frames, base);
        bytes_clear(&frames);
    }
    log_cursor_close(&cursor);
    return log_settle(to);
}

static bool append(const struct index *index, struct bytes list, const struct log *log)
{
    struct bytes text = { 0 };
    if (index->count == 0) {
        log_room_make(index->directory, log->sockets, log->limit_bytes);
        log_room_make(log->directory, log->sockets, log->limit_bytes);
        bytes_append(&text, RESULTS_HEADER, HEADER_BYTES);
    }
    for (struct result result; result_take(&list, &result);) {
        result.offset += index->end;
        result_append(&text, &result);
    }
    bool written = file_write_end(index->path, index->count == 0 ? 0 : place_of(index->count),
                                  text.data, text.size) == 0 &&
                   (index->count > 0 || file_sync(index->directory) == 0);
    bytes_clear(&text);
    return written;
}

/* The room that the original takes is not held against its copy. */
int results_keep(const struct log *from, const char *key, struct bytes list, struct error *error)
{
    struct log log = { .site = key,
                       .sockets = from->sockets,
                       .limit_bytes = from->limit_bytes + from->end,
                       .fd = -1 };
    memcpy(log.directory, from->directory, sizeof log.directory);
    struct index index;
    bool kept = open_index(&index, &log, O_RDWR | O_CREAT) &&
                (from->end == 0 || copy_output(from, &log, index.end)) &&
                append(&index, list, &log);
    if (!kept)
        error_set(error, "cannot store its results in the state directory: %s", strerror(errno));
    if (index.fd >= 0)
        close(index.fd);
    return kept ? 0 : -1;
}

void results_list(struct log *log, uint64_t position, struct bytes *out)
{
    struct index index;
    if (open_index(&index, log, O_RDONLY) && position < index.count) {
        size_t size = MIN(index.count - position, (uint64_t)RESULTS_AT_ONCE) * RESULT_BYTES;
        if (pread(index.fd, bytes_reserve(out, size), size, place_of(position)) == (ssize_t)size)
            out->size += size;
    }
    log->end = index.end;
    if (index.fd >= 0)
        close(index.fd);
}

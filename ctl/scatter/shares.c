/* A file's lines, cut into contiguous shares that differ by at most one line. */
#include "ctl/scatter/shares.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/protocol/fields.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    BLOCK_BYTES = 64 * 1024,
};

int temporary_append(int *fd, const void *data, size_t size, struct error *error)
{
    /* /tmp is often kept in memory. */
    const char *directory = getenv("TMPDIR");
    if (directory == NULL || directory[0] == '\0')
        directory = "/var/tmp";
    if (*fd < 0) {
        struct bytes path = { 0 };
        fields_add(&path, "%s/ringctl-XXXXXX", directory);
        *fd = mkostemp(path.data, O_CLOEXEC);
        if (*fd >= 0)
            unlink(path.data);
        bytes_clear(&path);
    }
    for (size_t done = 0; done < size;) {
        ssize_t written = *fd >= 0 ? write(*fd, (const char *)data + done, size - done) : -1;
        if (written < 0)
            return error_set(error,
                             "cannot write a temporary file in %s: %s; set TMPDIR to "
                             "another directory",
                             directory, strerror(errno));
        done += (size_t)written;
    }
    return 0;
}

static int cannot_read(const struct shares *shares, struct error *error)
{
    return error_set(error, "cannot read %s: %s", shares->origin, strerror(errno));
}

int shares_read(const struct shares *shares, off_t offset, void *data, size_t size,
                struct error *error)
{
    ssize_t got = pread(shares->fd, data, size, offset);
    if (got < 0)
        return cannot_read(shares, error);
    return (size_t)got == size ? 0
                               : error_set(error, "%s shrank while it was read", shares->origin);
}

static void count_line(struct shares *shares, uint64_t length)
{
    shares->lines++;
    if (length > shares->longest_bytes) {
        shares->longest_bytes = length;
        shares->longest_line = shares->lines;
    }
}

/* Count the lines, copying the input if it cannot be read again. Files in /proc have no size, and
 * differ each time. */
static int measure(struct shares *shares, int in, struct error *error)
{
    struct stat status;
    bool lasts = fstat(in, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    if (lasts) {
        shares->fd = fcntl(in, F_DUPFD_CLOEXEC, 0);
        shares->start = shares->end = lseek(in, 0, SEEK_CUR);
    }
    char block[BLOCK_BYTES];
    off_t line_start = shares->start;
    for (ssize_t size; (size = read(in, block, sizeof block)) != 0; shares->end += size) {
        if (size < 0)
            return cannot_read(shares, error);
        if (!lasts && temporary_append(&shares->fd, block, (size_t)size, error) < 0)
            return -1;
        const char *end = block + size;
        for (const char *at = block; (at = memchr(at, '\n', (size_t)(end - at))) != NULL; at++) {
            off_t newline = shares->end + (at - block);
            count_line(shares, (uint64_t)(newline - line_start));
            line_start = newline + 1;
        }
    }
    if (line_start < shares->end)
        count_line(shares, (uint64_t)(shares->end - line_start));
    return 0;
}

/* Move *offset past that many lines. */
static int skip_lines(const struct shares *shares, uint64_t lines, off_t *offset,
                      struct error *error)
{
    char block[BLOCK_BYTES];
    while (lines > 0 && *offset < shares->end) {
        size_t size = MIN(sizeof block, (size_t)(shares->end - *offset));
        if (shares_read(shares, *offset, block, size, error) < 0)
            return -1;
        size_t used = 0;
        for (const char *at; lines > 0 && (at = memchr(block + used, '\n', size - used)); lines--)
            used = (size_t)(at + 1 - block);
        *offset += (off_t)(lines > 0 ? size : used);
    }
    return 0;
}

static int cut(struct shares *shares, size_t count, struct error *error)
{
    shares->each = must(calloc(count, sizeof *shares->each));
    uint64_t line = 1;
    off_t offset = shares->start;
    for (size_t i = 0; i < count; i++) {
        uint64_t lines = shares->lines / count + (i < shares->lines % count);
        shares->each[i] = (struct share){ line, lines, offset, shares->end };
        if (i + 1 == count)
            break;
        if (skip_lines(shares, lines, &offset, error) < 0)
            return -1;
        shares->each[i].end = offset;
        line += lines;
    }
    return 0;
}

int shares_open(const char *path, size_t count, struct shares *out, struct error *error)
{
    bool is_stdin = path == NULL || strcmp(path, "-") == 0;
    *out = (struct shares){ .origin = is_stdin ? "standard input" : path, .fd = -1 };
    int in = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return cannot_read(out, error);
    int result = measure(out, in, error);
    if (!is_stdin)
        close(in);
    return result < 0 ? -1 : cut(out, count, error);
}

void shares_close(struct shares *shares)
{
    if (shares->fd >= 0)
        close(shares->fd);
    free(shares->each);
    *shares = (struct shares){ .fd = -1 };
}

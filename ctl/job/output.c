/* ringctl's standard output and error while a job runs. */
#include "ctl/job/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/job/standard.h"
#include "lib/base/util.h"

enum {
    QUEUE_BYTES = 1024 * 1024,
};

struct run {
    int fd;
    size_t size;
};

bool output_is_full(const struct output *output)
{
    return !output->impatient && output->data.size >= QUEUE_BYTES;
}

void output_write(struct output *output, int fd, const void *data, size_t size)
{
    if (size == 0)
        return;
    output->used[fd == STDERR_FILENO] = true;
    bytes_append(&output->data, data, size);
    if (output->runs.size > 0) {
        struct run *last = (struct run *)(void *)(output->runs.data + output->runs.size) - 1;
        if (last->fd == fd) {
            last->size += size;
            return;
        }
    }
    bytes_append(&output->runs, &(struct run){ fd, size }, sizeof(struct run));
}

/* Queue the first `size` bytes that a source holds. */
static void pass_on(struct output *output, struct output_source *source, size_t size)
{
    const struct output_source **unfinished = &output->unfinished[source->fd == STDERR_FILENO];
    while (size > 0) {
        const char *data = source->line.data;
        const char *end = source->prefix[0] != '\0' ? memchr(data, '\n', size) : NULL;
        size_t length = end != NULL ? (size_t)(end + 1 - data) : size;
        if (*unfinished != NULL && *unfinished != source && !output->verbatim)
            output_write(output, source->fd, "\n", 1);
        if (*unfinished != source && source->prefix[0] != '\0')
            output_write(output, source->fd, source->prefix, strlen(source->prefix));
        output_write(output, source->fd, data, length);
        *unfinished = data[length - 1] == '\n' ? NULL : source;
        bytes_consume(&source->line, length);
        size -= length;
    }
}

void output_lines(struct output *output, struct output_source *source, const void *data,
                  size_t size, bool at_once)
{
    size_t held = source->line.size;
    bytes_append(&source->line, data, size);
    const char *last = size > 0 ? memrchr(data, '\n', size) : NULL;
    if (last != NULL)
        pass_on(output, source, held + (size_t)(last + 1 - (const char *)data));
    if (at_once || source->line.size > OUTPUT_LINE_MAX)
        pass_on(output, source, source->line.size);
    if (source->line.size == 0)
        bytes_clear(&source->line);
}

void output_end(struct output *output, struct output_source *source)
{
    bool is_open = output->unfinished[source->fd == STDERR_FILENO] == source;
    if (source->prefix[0] != '\0' && (source->line.size > 0 || is_open))
        bytes_append(&source->line, "\n", 1);
    pass_on(output, source, source->line.size);
    bytes_clear(&source->line);
}

/* These descriptors are shared with other programs, so they cannot be made non-blocking. What
 * poll() promises of a pipe is room for PIPE_BUF bytes. */
static size_t room_in(int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return QUEUE_BYTES;
    return poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0) > 0 ? PIPE_BUF : 0;
}

static struct run *first_run(const struct output *output)
{
    return (void *)output->runs.data;
}

static void advance(struct output *output, size_t size)
{
    bytes_consume(&output->data, size);
    first_run(output)->size -= size;
    if (first_run(output)->size == 0)
        bytes_consume(&output->runs, sizeof(struct run));
}

static void flush(struct output *output)
{
    while (output->runs.size > 0) {
        const struct run *run = first_run(output);
        size_t room = room_in(run->fd);
        ssize_t written = room > 0 ? write(run->fd, output->data.data, MIN(room, run->size)) : 0;
        if (written == 0 || (written < 0 && errno == EAGAIN))
            return;
        if (written < 0 && run->fd == STDOUT_FILENO)
            output->error = errno;
        advance(output, written < 0 ? run->size : (size_t)written);
    }
}

/* Write what there is room for now, and drop the rest. */
static void discharge(struct output *output)
{
    for (flush(output); output->runs.size > 0; flush(output))
        advance(output, first_run(output)->size);
}

bool output_flush(struct output *output)
{
    if (output->impatient)
        discharge(output);
    flush(output);
    return output->runs.size == 0;
}

static int on_writable(sd_event_source *source, int fd, uint32_t ready, void *output)
{
    (void)source;
    (void)fd;
    (void)ready;
    output_flush(output);
    return 0;
}

void output_watch(struct output *output, sd_event *loop)
{
    int next = output->runs.size > 0 ? first_run(output)->fd : -1;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        standard_watch(loop, &output->sources[fd == STDERR_FILENO], fd == next, fd, EPOLLOUT,
                       on_writable, output);
}

void output_clear(struct output *output)
{
    bytes_clear(&output->data);
    bytes_clear(&output->runs);
    for (size_t i = 0; i < COUNT_OF(output->sources); i++)
        output->sources[i] = sd_event_source_disable_unref(output->sources[i]);
}

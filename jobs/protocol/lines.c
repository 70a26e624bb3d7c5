/* The lines of a sweep. */
#include "jobs/protocol/lines.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "jobs/core/sweep.h"
#include "lib/base/alloc.h"
#include "lib/base/bytes.h"
#include "lib/base/file.h"

struct header {
    char format[sizeof LINES_HEADER - 1];
    uint64_t count;
};

struct packing {
    struct bytes offsets;
    struct bytes text;
    uint64_t count;
};

static void add_offset(struct packing *packing)
{
    uint64_t offset = htole64(packing->text.size);
    bytes_append(&packing->offsets, &offset, sizeof offset);
}

/* Returns its length, with its line end; more than the limit allows means that there is more. */
static size_t read_line(FILE *in, char *line, size_t room)
{
    size_t size = 0;
    for (int c = 0; c != '\n' && c != '\r' && size < room - 1 && (c = getc_unlocked(in)) != EOF;)
        line[size++] = (char)c;
    line[size] = '\0';
    int next = size > 0 && line[size - 1] == '\r' ? getc_unlocked(in) : EOF;
    if (next != '\n' && next != EOF)
        ungetc(next, in);
    return size;
}

static int add_line(struct packing *packing, const char *line, struct error *error)
{
    size_t size = strcspn(line, "\r\n");
    if (size > LINES_LENGTH_MAX)
        return error_set(error, "it is longer than %d KiB; put the data in a file, and name that",
                         LINES_LENGTH_MAX / 1024);
    if (strspn(line, " \t") >= size)
        return 0;
    if (packing->count == SWEEP_TASKS_MAX || packing->text.size + size > LINES_BYTES_MAX)
        return error_set(error, "a sweep takes at most %d lines and %d MiB; split the file",
                         SWEEP_TASKS_MAX, LINES_BYTES_MAX >> 20);
    bytes_append(&packing->text, line, size);
    packing->count++;
    add_offset(packing);
    return 0;
}

static int read_all(FILE *in, const char *name, struct packing *packing, struct error *error)
{
    static char line[LINES_LENGTH_MAX + 16];
    add_offset(packing);
    for (size_t number = 1, size; (size = read_line(in, line, sizeof line)) > 0; number++) {
        if (strlen(line) < size)
            return error_set(error, "%s:%zu: it has a zero byte; save the file as UTF-8 text", name,
                             number);
        if (add_line(packing, number == 1 ? file_skip_bom(line) : line, error) < 0)
            return error_wrap(error, "%s:%zu", name, number);
    }
    if (ferror(in))
        return error_set(error, "cannot read %s: %s", name, strerror(errno));
    return packing->count > 0
               ? 0
               : error_set(error, "%s has no lines, so there is nothing to do", name);
}

static int write_out(const struct packing *packing, struct error *error)
{
    struct header header = { .count = htole64(packing->count) };
    memcpy(header.format, LINES_HEADER, sizeof header.format);
    const struct iovec parts[] = { { &header, sizeof header },
                                   { packing->offsets.data, packing->offsets.size },
                                   { packing->text.data, packing->text.size } };
    int fd = memfd_create("lines", MFD_CLOEXEC);
    if (fd >= 0 &&
        writev(fd, parts, 3) == (ssize_t)(sizeof header + parts[1].iov_len + parts[2].iov_len))
        return fd;
    error_set(error, "cannot hold the lines: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

int lines_pack(FILE *in, const char *name, uint64_t *count, struct error *error)
{
    struct packing packing = { 0 };
    int fd = read_all(in, name, &packing, error) == 0 ? write_out(&packing, error) : -1;
    *count = packing.count;
    bytes_clear(&packing.offsets);
    bytes_clear(&packing.text);
    return fd;
}

char *lines_get(int fd, uint64_t index)
{
    struct header header;
    uint64_t ends[2];
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.format, LINES_HEADER, sizeof header.format) != 0 ||
        le64toh(header.count) > SWEEP_TASKS_MAX || index >= le64toh(header.count) ||
        pread(fd, ends, sizeof ends, (off_t)(sizeof header + index * sizeof *ends)) != sizeof ends)
        return NULL;
    uint64_t start = le64toh(ends[0]), size = le64toh(ends[1]) - start;
    if (start > LINES_BYTES_MAX || size > LINES_LENGTH_MAX)
        return NULL;
    start += sizeof header + (le64toh(header.count) + 1) * sizeof *ends;
    char *line = must(calloc(1, size + 1));
    if (pread(fd, line, size, (off_t)start) == (ssize_t)size)
        return line;
    free(line);
    return NULL;
}

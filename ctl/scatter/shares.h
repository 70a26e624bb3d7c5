/* A file's lines, cut into contiguous shares that differ by at most one line. A line is any bytes
 * up to a newline or the end. Memory use does not depend on the file. */
#ifndef CTL_SCATTER_SHARES_H
#define CTL_SCATTER_SHARES_H

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct share {
    uint64_t first_line; /* from 1 */
    uint64_t lines;
    off_t start; /* its bytes in the input */
    off_t end;
};

struct shares {
    const char *origin; /* what messages call the input */
    int fd;             /* the input, or a temporary copy if it can be read only once */
    off_t start;
    off_t end;
    uint64_t lines;
    uint64_t longest_line;  /* its number */
    uint64_t longest_bytes; /* and its length, without the newline */
    struct share *each;
};

/* Read the file at `path`, or standard input if that is NULL or "-", and cut it in `count`. Returns
 * 0, or -1 with an error. Call shares_close() either way. */
int shares_open(const char *path, size_t count, struct shares *out, struct error *error);

/* Read exactly `size` bytes of the input. Returns 0, or -1 with an error. */
int shares_read(const struct shares *shares, off_t offset, void *data, size_t size,
                struct error *error);

void shares_close(struct shares *shares);

/* Add bytes to a temporary file with no name, making it first if *fd is -1. Returns 0, or -1 with
 * an error. */
int temporary_append(int *fd, const void *data, size_t size, struct error *error);

#endif

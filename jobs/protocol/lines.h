/* The lines of a sweep, as a file in which any one is found at once: LINES_HEADER, the count and
 * then one more offset than that, each in 64 bits, little-endian; and the lines, with nothing
 * between. */
#ifndef JOBS_PROTOCOL_LINES_H
#define JOBS_PROTOCOL_LINES_H

#include <stdint.h>
#include <stdio.h>

#include "lib/base/error.h"

#define LINES_HEADER "ringlin1"

enum {
    LINES_LENGTH_MAX = 64 * 1024,
    LINES_BYTES_MAX = 256 * 1024 * 1024,
};

/* Read a text that people have written, called `name`, leaving out its blank lines. Returns a
 * descriptor of such a file and sets *count, or returns -1 with an error. */
int lines_pack(FILE *in, const char *name, uint64_t *count, struct error *error);

/* A line, to free(); or NULL if the file has no such. */
char *lines_get(int fd, uint64_t index);

#endif

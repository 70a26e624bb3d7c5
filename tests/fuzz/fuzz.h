/* What the libFuzzer targets share. A target checks its parser's promises with assert(). */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <assert.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The bytes that are still to be used. */
struct input {
    const uint8_t *data;
    size_t size;
};

static inline struct input input_take(struct input *input, size_t size)
{
    struct input taken = { input->data, MIN(size, input->size) };
    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

/* The next byte, or 0 at the end. */
static inline unsigned input_byte(struct input *input)
{
    return input->size > 0 ? *input_take(input, 1).data : 0;
}

/* As many bytes as the next one says. */
static inline struct input input_piece(struct input *input)
{
    return input_take(input, input_byte(input));
}

static inline struct input input_line(struct input *input)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    struct input line = input_take(input, end ? (size_t)(end - input->data) : input->size);
    input_take(input, 1);
    return line;
}

/* A copy with a NUL added, to free(). Its own allocation lets ASan see a read beyond it. */
static inline char *input_text(struct input input)
{
    char *text = calloc(1, input.size + 1);
    assert(text);
    return memcpy(text, input.data, input.size);
}

/* A new reference, or NULL. */
static inline json_t *input_json(struct input input)
{
    return json_loadb((const char *)input.data, input.size, 0, NULL);
}

struct file {
    int fd;
    char path[32];
};

/* A private file in memory, which lasts until `fd` is closed. */
static inline struct file input_file(struct input input)
{
    struct file file = { .fd = memfd_create("input", 0) };
    if (fchmod(file.fd, 0600) != 0 || write(file.fd, input.data, input.size) != (ssize_t)input.size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

#endif

/* The bytes of a file. */
#include "jobs/protocol/content.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    HASH_BYTES = CONTENT_HASH_SIZE / 2,
    PULSE_MS = 500,
    COPY_STEP_BYTES = 8 * 1024 * 1024,
};

void pulse_beat(struct pulse *pulse)
{
    if (pulse == NULL || clock_now_ms() < pulse->due_ms)
        return;
    if (pulse->due_ms != 0) {
        wire_send(pulse->wire, FRAME(AGENT_BUSY));
        wire_flush(pulse->wire);
    }
    pulse->due_ms = clock_deadline_ms(PULSE_MS);
}

static void begin_hash(crypto_generichash_state *state)
{
    if (sodium_init() < 0)
        abort();
    crypto_generichash_init(state, NULL, 0, HASH_BYTES);
}

static void end_hash(crypto_generichash_state *state, char hash[CONTENT_HASH_SIZE])
{
    unsigned char raw[HASH_BYTES];
    crypto_generichash_final(state, raw, sizeof raw);
    sodium_bin2hex(hash, CONTENT_HASH_SIZE, raw, sizeof raw);
}

void content_hash(const struct bytes *bytes, char hash[CONTENT_HASH_SIZE])
{
    crypto_generichash_state state;
    begin_hash(&state);
    crypto_generichash_update(&state, (const unsigned char *)bytes->data, bytes->size);
    end_hash(&state, hash);
}

bool content_is_hash(const char *text)
{
    return text != NULL && strlen(text) == CONTENT_HASH_SIZE - 1 &&
           strspn(text, "0123456789abcdef") == CONTENT_HASH_SIZE - 1;
}

int content_write(int to, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(to, (const char *)data + done, size - done);
        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

static int fail_to_read(ssize_t result)
{
    if (result == 0)
        errno = ENODATA;
    return -1;
}

int content_read(int from, off_t size, const struct content_sink *sink,
                 char hash[CONTENT_HASH_SIZE], struct pulse *pulse)
{
    crypto_generichash_state state;
    begin_hash(&state);
    unsigned char data[AGENT_CHUNK_BYTES];
    for (off_t offset = 0; offset < size;) {
        ssize_t got = pread(from, data, MIN(sizeof data, (size_t)(size - offset)), offset);
        if (got <= 0)
            return fail_to_read(got);
        const struct bytes part = frames_bytes(data, (size_t)got);
        if (sink != NULL && sink->write(sink->context, &part) < 0)
            return -1;
        crypto_generichash_update(&state, data, (size_t)got);
        offset += got;
        pulse_beat(pulse);
    }
    end_hash(&state, hash);
    return 0;
}

/* The first call shares the blocks where a file system can, but stays within one. */
int content_copy(int from, off_t size, int to, struct pulse *pulse)
{
    for (off_t offset = 0; offset < size;) {
        size_t step = (size_t)MIN(size - offset, COPY_STEP_BYTES);
        ssize_t moved = copy_file_range(from, &offset, to, NULL, step, 0);
        if (moved < 0)
            moved = sendfile(to, from, &offset, step);
        if (moved <= 0)
            return fail_to_read(moved);
        pulse_beat(pulse);
    }
    return 0;
}

int content_open(const char *path, off_t size)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == size
               ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

bool content_is_at(const char *path, off_t size, const char *hash, struct pulse *pulse)
{
    int fd = content_open(path, size);
    if (fd < 0)
        return false;
    char found[CONTENT_HASH_SIZE];
    bool same = content_read(fd, size, NULL, found, pulse) == 0 && strcmp(found, hash) == 0;
    close(fd);
    return same;
}

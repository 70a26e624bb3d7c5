/* What a node sends for "ringctl fetch". The first byte says whether it is a sweep's, and whether
 * the rest is frames or a bare archive. */
#include <ftw.h>

#include "fuzz/fuzz.h"
#include "jobs/archive/archive.h"
#include "jobs/protocol/frames.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

enum {
    BLOCK_BYTES = 512,
    CHECKSUM_AT = 148,
    CHECKSUM_BYTES = 8,
};

static char *target;

static void complain(const char *words)
{
    assert(strlen(words) < sizeof(struct error));
}

/* A fuzzer would hardly ever get a header's checksum right. */
static void mend_checksums(struct bytes *tar)
{
    for (size_t at = 0; at + BLOCK_BYTES <= tar->size; at += BLOCK_BYTES) {
        unsigned char *block = (unsigned char *)tar->data + at;
        unsigned sum = 0;
        if (block[0] == 0)
            continue;
        memset(block + CHECKSUM_AT, ' ', CHECKSUM_BYTES);
        for (size_t i = 0; i < BLOCK_BYTES; i++)
            sum += block[i];
        snprintf((char *)block + CHECKSUM_AT, CHECKSUM_BYTES, "%06o", sum);
    }
}

static int check_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind;
    char real[PATH_MAX];
    assert(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
    assert(!(status->st_mode & S_ISUID));
    assert(place->level == 0 || realpath(path, real) == NULL ||
           strncmp(real, target, strlen(target)) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, MIN(size, (size_t)AGENT_CHUNK_BYTES) };
    unsigned flags = input_byte(&input);
    struct bytes tar = { 0 }, frames = { 0 };
    bytes_append(&tar, input.data, input.size);
    mend_checksums(&tar);
    frames_append(&frames, FRAME(AGENT_PACKED, .payload = tar));
    frames_append(&frames, FRAME(AGENT_READY));
    struct file file =
        input_file(flags & 2 ? input : (struct input){ (uint8_t *)frames.data, frames.size });

    char outer[] = "/dev/shm/ringd-fuzz-XXXXXX", *home = get_current_dir_name();
    if (mkdtemp(outer) == NULL || mkdir(target = file_join(outer, "target"), 0700) < 0 ||
        chdir(target) < 0 || lseek(file.fd, 0, SEEK_SET) < 0)
        abort();
    unpack_tree(file.fd, flags & 1, complain);
    if (chdir(home) < 0)
        abort();
    nftw(outer, check_entry, 16, FTW_PHYS);
    file_remove_tree(outer);
    free(target);
    free(home);
    close(file.fd);
    bytes_clear(&tar);
    bytes_clear(&frames);
    return 0;
}

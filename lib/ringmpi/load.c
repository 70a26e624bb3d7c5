/* The save that an attempt starts from. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/protocol/piece.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/job.h"

enum {
    PATIENCE_MS = 60000, /* with holders that do not answer, as while their daemons restart */
    RETRY_MS = 100,
};

struct piece {
    char *data;
    size_t size;
    bool is_too_large;
};

int ringmpi_saved_count(const struct ringmpi *job)
{
    return job ? job->saves.pieces : 0;
}

static int make_room(struct piece *piece, uint64_t size, struct error *error)
{
    free(piece->data);
    piece->size = size;
    piece->data = malloc(MAX(size, 1));
    piece->is_too_large = !piece->data;
    return piece->data ? 0 : error_set(error, "out of memory for its %" PRIu64 " bytes", size);
}

static int take_slice(void *context, int fd, uint64_t offset, size_t size, uint64_t total,
                      struct error *error)
{
    struct piece *piece = context;
    if (offset == 0 && make_room(piece, total, error) < 0)
        return -1;
    return total == piece->size ? ask_read(fd, piece->data + offset, size, error)
                                : error_set(error, "it has changed");
}

static bool read_own(const struct saves *saves, const char *id, struct piece *piece,
                     struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", saves->directory, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    bool whole = fstat(fd, &status) == 0 && make_room(piece, (uint64_t)status.st_size, error) == 0;
    for (size_t done = 0; whole && done < piece->size;) {
        ssize_t size = read(fd, piece->data + done, piece->size - done);
        whole = size > 0;
        done += (size_t)size;
    }
    close(fd);
    return whole;
}

static int get(struct ringmpi *job, int rank, struct piece *piece)
{
    const struct saves *saves = &job->saves;
    struct piece_id id = piece_id(PIECE_SAVE, saves->start, (uint32_t)rank);
    struct error error;
    for (uint64_t deadline_ms = clock_deadline_ms(PATIENCE_MS);; usleep(RETRY_MS * 1000)) {
        json_t *where = saves_read_where(saves);
        if (!where && errno != ENOENT)
            return saves_fail_to_read(saves);
        bool is_latest = unsigned_at(where, "save") == saves->start;
        const json_t *holders = json_array_get(json_object_get(where, "holders"), (size_t)rank);
        bool got = is_latest && (read_own(saves, id.text, piece, &error) ||
                                 piece_fetch(job->presence.client, holders, id.text, take_slice,
                                             piece, &error) == 0);
        json_decref(where);
        if (got)
            return 0;
        if (!is_latest)
            return fail(RINGMPI_EINVAL,
                        "the save that this attempt started from has been replaced; "
                        "load before the first ringmpi_save()");
        if (piece->is_too_large || clock_left_ms(deadline_ms) == 0)
            return fail(piece->is_too_large ? RINGMPI_ENOMEM : RINGMPI_ERING,
                        "cannot load piece %d of the save: %s", rank, error.text);
    }
}

int ringmpi_load(struct ringmpi *job, int piece, void **data, size_t *size)
{
    if (!job || !data || !size)
        return fail(RINGMPI_EINVAL, "loading needs a job, and places for the data and its size");
    *data = NULL;
    *size = 0;
    if (piece < 0 || piece >= job->saves.pieces)
        return fail(RINGMPI_EINVAL, "there is no piece %d, since ringmpi_saved_count() is %d",
                    piece, job->saves.pieces);
    struct piece got = { 0 };
    int result = get(job, piece, &got);
    if (result) {
        free(got.data);
        return result;
    }
    *data = got.data;
    *size = got.size;
    return 0;
}

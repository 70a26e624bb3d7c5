/* Cutting files into frames. */
#include "jobs/protocol/cutter.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "jobs/protocol/depot.h"
#include "lib/base/util.h"

size_t cutter_next_wanted(const struct copy_list *copies, const char *wanted, size_t file)
{
    while (file < copies->count && !wanted[file])
        file++;
    return file;
}

size_t cutter_chunk_bytes(const struct copy_list *copies, struct cutter_place place)
{
    return (size_t)MIN(copies->files[place.file].status.st_size - place.offset, AGENT_CHUNK_BYTES);
}

void cutter_seek(struct cutter *cutter, struct cutter_place place)
{
    if (cutter->is_open)
        close(cutter->fd);
    cutter->is_open = false;
    size_t file = cutter_next_wanted(cutter->copies, cutter->wanted, place.file);
    cutter->next = (struct cutter_place){ file, file == place.file ? place.offset : 0 };
}

static bool is_unchanged(const struct cutter *cutter, const struct copy_file *file)
{
    struct stat now;
    if (fstat(cutter->fd, &now) < 0)
        return false;
    const struct stat *then = &file->status;
    return cutter->copies->folder != NULL
               ? depot_is_intact(file, &now)
               : now.st_ino == then->st_ino && now.st_size == then->st_size &&
                     now.st_mtime == then->st_mtime && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

int cutter_next(struct cutter *cutter, struct bytes *queue, struct error *error)
{
    struct cutter_place place = cutter->next;
    const struct copy_file *file = &cutter->copies->files[place.file];
    if (!cutter->is_open)
        cutter->fd = copy_open(cutter->copies, place.file);
    cutter->is_open = cutter->fd >= 0;
    char data[AGENT_CHUNK_BYTES];
    size_t wanted = cutter_chunk_bytes(cutter->copies, place);
    ssize_t size = cutter->is_open ? pread(cutter->fd, data, wanted, place.offset) : -1;
    if (size < 0)
        return error_set(error, "cannot copy %s: %s", file->name, strerror(errno));
    bool is_last = place.offset + size == file->status.st_size;
    if ((size_t)size != wanted || (is_last && !is_unchanged(cutter, file)))
        return error_set(error,
                         "cannot copy %s: it changed meanwhile; try again once it is written",
                         file->name);
    frames_append(queue, FRAME(AGENT_FILE_DATA, (uint32_t)place.file, (uint64_t)place.offset,
                               frames_bytes(data, wanted)));
    cutter->next.offset += size;
    if (is_last)
        cutter_seek(cutter, (struct cutter_place){ place.file + 1, 0 });
    return 0;
}

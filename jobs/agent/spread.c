/* A job's copies in a work directory. */
#include "jobs/agent/spread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "jobs/files/draft.h"
#include "jobs/protocol/depot.h"
#include "lib/base/file.h"
#include "lib/base/util.h"

enum {
    PRIVATE_BYTES_MAX = 1024 * 1024,
};

struct entry {
    char *path;
    struct stat made;
};

static struct entry *entry_at(const struct spread *spread, size_t index)
{
    return (struct entry *)(void *)spread->entries.data + index;
}

static size_t count_of(const struct spread *spread)
{
    return spread->entries.size / sizeof(struct entry);
}

static bool can_share(const struct copy_list *copies, const struct copy_file *file, bool shares)
{
    return copies->folder != NULL && file->status.st_size > PRIVATE_BYTES_MAX &&
           (shares || file->is_program);
}

/* Each takes a time in the past, so that any write to it shows. */
static int backdate(const char *path, time_t mtime)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = mtime } };
    return utimensat(AT_FDCWD, path, times, 0);
}

static int copy_content(const struct copy_list *copies, size_t index, const char *path,
                        struct pulse *pulse)
{
    const struct stat *status = &copies->files[index].status;
    int from = copy_open(copies, index);
    if (from < 0)
        return -1;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  (status->st_mode & ACCESSPERMS) | S_IRUSR);
    int result = to < 0 || content_copy(from, status->st_size, to, pulse) < 0
                     ? -1
                     : backdate(path, status->st_mtime);
    int failure = errno;
    if (to >= 0 && result < 0)
        unlink(path);
    if (to >= 0)
        close(to);
    close(from);
    errno = failure;
    return result;
}

static int make(const struct copy_list *copies, size_t index, const char *path, bool shares,
                struct pulse *pulse)
{
    const struct copy_file *file = &copies->files[index];
    if (S_ISDIR(file->status.st_mode))
        return mkdir(path, (file->status.st_mode & ACCESSPERMS) | S_IRWXU);
    if (S_ISLNK(file->status.st_mode))
        return symlink(file->target, path);
    return can_share(copies, file, shares) && link(file->path, path) == 0
               ? 0
               : copy_content(copies, index, path, pulse);
}

static uint64_t bytes_to_copy(const struct copy_list *copies, bool shares)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < copies->count; i++) {
        if (!can_share(copies, &copies->files[i], shares))
            bytes += (uint64_t)copies->files[i].status.st_size;
    }
    return bytes;
}

/* A mode does not keep root from writing to a copy that is shared. */
static int check_source(const struct copy_list *copies, const struct copy_file *file,
                        struct error *error)
{
    struct stat status;
    if (copies->folder == NULL || file->path == NULL ||
        (stat(file->path, &status) == 0 && depot_is_intact(file, &status)))
        return 0;
    return error_set(error,
                     "%.800s was written to, though it is shared with other tasks; have "
                     "each task change a copy of its own",
                     file->name);
}

static void add(struct spread *spread, char *path)
{
    struct entry entry = { .path = path };
    lstat(path, &entry.made);
    bytes_append(&spread->entries, &entry, sizeof entry);
}

int spread_out(struct spread *spread, const char *directory, const struct copy_list *copies,
               bool shares, struct pulse *pulse, struct error *error)
{
    add(spread, file_join("", directory));
    int result = draft_check_room(directory, bytes_to_copy(copies, shares), error);
    for (size_t i = 0; i < copies->count && result == 0; i++) {
        char *path = file_join(directory, copies->files[i].name);
        result = check_source(copies, &copies->files[i], error);
        if (result == 0 && make(copies, i, path, shares, pulse) < 0)
            result = draft_fail(path, error);
        add(spread, path);
        pulse_beat(pulse);
    }
    for (size_t i = 0; i < count_of(spread); i++) {
        struct entry *entry = entry_at(spread, i);
        if (S_ISDIR(entry->made.st_mode) && backdate(entry->path, entry->made.st_mtime - 1) == 0)
            lstat(entry->path, &entry->made);
    }
    return result;
}

static bool is_untouched(const struct entry *entry)
{
    struct stat now;
    const struct stat *made = &entry->made;
    return lstat(entry->path, &now) == 0 && now.st_ino == made->st_ino &&
           now.st_size == made->st_size && now.st_mtime == made->st_mtime &&
           now.st_mtim.tv_nsec == made->st_mtim.tv_nsec;
}

bool spread_is_untouched(const struct spread *spread)
{
    size_t i = 0;
    while (i < count_of(spread) && is_untouched(entry_at(spread, i)))
        i++;
    return i == count_of(spread);
}

bool spread_clear(struct spread *spread)
{
    bool remains = false;
    for (size_t i = count_of(spread); i-- > 0;) {
        const struct entry *entry = entry_at(spread, i);
        if (S_ISDIR(entry->made.st_mode))
            remains = rmdir(entry->path) < 0 && errno == ENOTEMPTY;
        else if (is_untouched(entry))
            unlink(entry->path);
        free(entry->path);
    }
    bytes_clear(&spread->entries);
    return remains;
}

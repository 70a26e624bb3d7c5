/* Files that appear whole or not at all. */
#include "jobs/files/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jobs/protocol/content.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    STRIDE_BYTES = 8 * 1024 * 1024,
    STRIDES_UNSAVED = 8,
    RESERVE_BYTES = 64 * 1024 * 1024,
    RESERVE_SHARE = 20, /* of a smaller disk */
};

static int directory_length(const char *path)
{
    return (int)(basename(path) - path);
}

static void choose_alias(const char *path, char alias[PATH_MAX])
{
    snprintf(alias, PATH_MAX, "%.*s.ringd-%08" PRIx32 "%08" PRIx32, directory_length(path), path,
             arc4random(), arc4random());
}

/* Renaming a file to another of its own names leaves both. */
static int rename_alias(const char *alias, const char *path)
{
    int result = rename(alias, path), failure = errno;
    unlink(alias);
    errno = failure;
    return result;
}

int draft_open(struct draft *draft, const char *path, bool lasting)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s.", directory_length(path), path);
    *draft = (struct draft){ .fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600),
                             .lasting = lasting };
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        choose_alias(path, draft->alias);
        draft->fd = open(draft->alias, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    draft->path = draft->fd >= 0 ? path : NULL;
    return draft->fd >= 0 ? 0 : -1;
}

/* The disk is kept close behind, so that the last wait is short, and so are other people's. */
int draft_write(struct draft *draft, const struct bytes *data)
{
    if (content_write(draft->fd, data->data, data->size) < 0)
        return -1;
    off_t stride = draft->size / STRIDE_BYTES;
    draft->size += (off_t)data->size;
    if (!draft->lasting || draft->size / STRIDE_BYTES == stride)
        return 0;
    sync_file_range(draft->fd, stride * STRIDE_BYTES, STRIDE_BYTES, SYNC_FILE_RANGE_WRITE);
    off_t saved = (stride - STRIDES_UNSAVED) * STRIDE_BYTES;
    if (saved < 0)
        return 0;
    int result = sync_file_range(draft->fd, saved, STRIDE_BYTES, SYNC_FILE_RANGE_WAIT_BEFORE);
    if (result == 0 && draft->uncached)
        posix_fadvise(draft->fd, saved, STRIDE_BYTES, POSIX_FADV_DONTNEED);
    return result;
}

int draft_link(const char *existing, const char *path)
{
    char alias[PATH_MAX];
    if (linkat(AT_FDCWD, existing, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    choose_alias(path, alias);
    return errno == EEXIST && linkat(AT_FDCWD, existing, AT_FDCWD, alias, AT_SYMLINK_FOLLOW) == 0
               ? rename_alias(alias, path)
               : -1;
}

int draft_symlink(const char *target, const char *path)
{
    char alias[PATH_MAX];
    choose_alias(path, alias);
    return symlink(target, alias) < 0 ? -1 : rename_alias(alias, path);
}

int draft_keep(struct draft *draft, mode_t mode, time_t mtime)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = mtime } };
    fchmod(draft->fd, mode); /* not every file system has modes */
    int result = futimens(draft->fd, times) < 0 || (draft->lasting && fsync(draft->fd) < 0) ? -1
                 : draft->alias[0] != '\0' ? rename(draft->alias, draft->path)
                                           : draft_link(self, draft->path);
    draft_drop(draft);
    return result;
}

void draft_drop(struct draft *draft)
{
    if (draft->path == NULL)
        return;
    int failure = errno;
    close(draft->fd);
    if (draft->alias[0] != '\0')
        unlink(draft->alias);
    draft->path = NULL;
    errno = failure;
}

int draft_check_room(const char *directory, uint64_t bytes, struct error *error)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, directory);
    struct statvfs disk = { 0 };
    for (char *slash; statvfs(path, &disk) < 0 && (slash = strrchr(path, '/')) != NULL;)
        *slash = '\0';
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t reserve =
        MIN((uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_SHARE, (uint64_t)RESERVE_BYTES);
    if (bytes == 0 || disk.f_blocks == 0 || bytes + reserve <= free_bytes)
        return 0;
    return error_set(error,
                     "the disk of %.800s is too full: the copies need %.1f MB, and it can spare "
                     "%.1f; make room there",
                     directory, (double)bytes / 1e6,
                     (double)(free_bytes - MIN(reserve, free_bytes)) / 1e6);
}

int draft_fail(const char *path, struct error *error)
{
    int cause = errno;
    error_set(error, "cannot write %.800s: %s", path, strerror(cause));
    const struct passwd *user = getpwuid(geteuid());
    if (cause == ENOSPC || cause == EDQUOT)
        error_append(error, "; make room on that disk");
    else if (cause == EACCES || cause == EROFS || cause == EPERM)
        error_append(error, "; choose a place where ringd's user, %s, may write",
                     user != NULL ? user->pw_name : "whoever that is");
    else if (cause == EISDIR || cause == ENOTDIR || cause == EEXIST)
        error_append(error, "; move what is in the way");
    return -1;
}

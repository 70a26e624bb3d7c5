/* Keeping all of a node's logs within their limit. */
#include "jobs/agent/log_room.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/bytes.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    SEGMENTS_IN_LIMIT = 64,
    SEGMENT_BYTES_MIN = 64 * 1024,
    FILES_MAX = 8192, /* as many as the ring remembers jobs */
};

struct segment {
    char name[64];
    bool running;
    struct timespec written;
    uint64_t offset;
    uint64_t bytes;
};

static uint64_t room_bytes(const char *directory, uint64_t limit_bytes, uint64_t used_bytes)
{
    struct statvfs disk;
    return statvfs(directory, &disk) == 0
               ? MIN(limit_bytes, (used_bytes + (uint64_t)disk.f_bavail * disk.f_frsize) / 2)
               : limit_bytes;
}

uint64_t log_room_segment_bytes(const char *directory, uint64_t limit_bytes)
{
    return MAX(room_bytes(directory, limit_bytes, 0) / SEGMENTS_IN_LIMIT,
               (uint64_t)SEGMENT_BYTES_MIN);
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    if (a->running != b->running)
        return a->running - b->running;
    if (a->written.tv_sec != b->written.tv_sec)
        return a->written.tv_sec < b->written.tv_sec ? -1 : 1;
    if (a->written.tv_nsec != b->written.tv_nsec)
        return a->written.tv_nsec < b->written.tv_nsec ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Returns their bytes. */
static uint64_t list_segments(DIR *directory, struct bytes *list)
{
    uint64_t bytes = 0;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        struct segment segment = { 0 };
        struct stat status;
        const char *dot = strchr(entry->d_name, '.');
        if (dot == NULL || !text_to_number(dot + 1, 0, INT64_MAX, &segment.offset) ||
            !text_copy(segment.name, sizeof segment.name, entry->d_name) ||
            fstatat(dirfd(directory), entry->d_name, &status, 0) != 0)
            continue;
        segment.written = status.st_mtim;
        bytes += segment.bytes = (uint64_t)MAX(status.st_size, status.st_blocks * 512);
        bytes_append(list, &segment, sizeof segment);
    }
    return bytes;
}

static bool is_running(const char *sockets, const char *name)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/%.*s", sockets, (int)strcspn(name, "."), name);
    return access(path, F_OK) == 0;
}

/* They have been promised to be on two nodes, and disks may fill on one after the other. */
static bool is_of_results(int directory, const char *name)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "../" LOG_ROOM_RESULTS "/%.*s.0", (int)strcspn(name, "."), name);
    return faccessat(directory, path, F_OK, 0) == 0;
}

static bool remove_unless_written(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true; /* another agent was quicker */
    bool removed = flock(fd, LOCK_SH | LOCK_NB) == 0;
    if (removed)
        unlinkat(directory, name, 0);
    close(fd);
    return removed;
}

void log_room_make(const char *directory, const char *sockets, uint64_t limit_bytes)
{
    DIR *listing = opendir(directory);
    if (listing == NULL)
        return;
    struct bytes list = { 0 };
    uint64_t used = list_segments(listing, &list), room = room_bytes(directory, limit_bytes, used);
    struct segment *segments = (void *)list.data;
    size_t count = list.size / sizeof *segments, files = count;
    if (count > 0 && (used > room || files > FILES_MAX)) {
        for (size_t i = 0; i < count; i++)
            segments[i].running = is_running(sockets, segments[i].name);
        qsort(segments, count, sizeof *segments, compare_segments);
    }
    for (size_t i = 0; i < count && (used > room || files > FILES_MAX); i++) {
        bool spared = used <= limit_bytes && files <= FILES_MAX &&
                      is_of_results(dirfd(listing), segments[i].name);
        if (!spared && remove_unless_written(dirfd(listing), segments[i].name)) {
            used -= segments[i].bytes;
            files--;
        }
    }
    bytes_clear(&list);
    closedir(listing);
}

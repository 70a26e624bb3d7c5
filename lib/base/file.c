/* Small files, read whole and replaced atomically. */
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

char *file_read(const char *path, size_t max_bytes, size_t *size, struct stat *status)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *bytes = must(malloc(max_bytes + 2));
    *size = fread(bytes, 1, max_bytes + 1, file);
    bytes[*size] = '\0';
    int failure = *size > max_bytes ? EFBIG : 0;
    if (ferror(file) || (status && fstat(fileno(file), status) != 0))
        failure = errno;
    fclose(file);
    if (failure == 0)
        return bytes;
    free(bytes);
    errno = failure;
    return NULL;
}

/* Closes `fd`, which may be -1 from a failed open(). */
static int write_and_sync(int fd, const char *bytes, size_t size)
{
    if (fd < 0)
        return -1;
    ssize_t written = 0;
    for (; size > 0 && (written = write(fd, bytes, size)) > 0; size -= (size_t)written)
        bytes += written;
    int result = written < 0 ? -1 : fsync(fd);
    int failure = errno;
    close(fd);
    errno = failure;
    return result;
}

int file_sync(const char *path)
{
    return write_and_sync(open(path, O_RDONLY | O_CLOEXEC), NULL, 0);
}

/* Modifies `path`. */
static int sync_parent(char *path)
{
    return file_sync(dirname(path));
}

int file_replace(const char *path, const void *bytes, size_t size)
{
    char draft[PATH_MAX] = "";
    text_append(draft, sizeof draft, "%s.new", path);
    unlink(draft);
    if (write_and_sync(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), bytes, size) !=
            0 ||
        rename(draft, path) != 0) {
        int failure = errno;
        unlink(draft);
        errno = failure;
        return -1;
    }
    return sync_parent(draft);
}

/* Returns a descriptor, or -1. A file that has another name too, as in a backup, is left alone. */
static int open_spare(const char *path, size_t room, size_t *size)
{
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_nlink != 1 || !S_ISREG(status.st_mode)) {
        unlink(path);
        status.st_size = 0;
    }
    *size = (size_t)status.st_size;
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)room); /* without it, the text may still fit */
    return fd;
}

int file_swap(const char *path, const char *text, size_t size, size_t room)
{
    char spare[PATH_MAX] = "", old[PATH_MAX] = "";
    text_append(spare, sizeof spare, "%s.new", path);
    text_append(old, sizeof old, "%s.old", path);
    size_t least;
    int fd = open_spare(spare, room, &least);
    size_t filled = least > size ? least : size;
    char *bytes = memset(must(malloc(filled)), ' ', filled);
    int result = write_and_sync(fd, memcpy(bytes, text, size), filled);
    free(bytes);
    if (result != 0)
        return -1;
    unlink(old);
    bool kept = link(path, old) == 0;
    if (rename(spare, path) != 0)
        return -1;
    if (kept)
        rename(old, spare);
    close(open_spare(spare, room, &least));
    return sync_parent(spare);
}

int file_write_end(const char *path, off_t offset, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0 && lseek(fd, 0, SEEK_END) != offset && ftruncate(fd, offset) != 0) {
        int failure = errno;
        close(fd);
        errno = failure;
        return -1;
    }
    return write_and_sync(fd, bytes, size);
}

int file_make_directory(const char *path, mode_t mode)
{
    char partial[PATH_MAX];
    text_copy(partial, sizeof partial, path);
    for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (slash[1] != '\0')
            mkdir(partial, 0755); /* a failure that matters shows in the last step */
        *slash = '/';
    }
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -1;
}

int file_make_parent(const char *path, mode_t mode)
{
    char copy[PATH_MAX];
    text_copy(copy, sizeof copy, path);
    return file_make_directory(dirname(copy), mode);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    enum {
        DESCRIPTORS = 16
    };
    nftw(path, remove_entry, DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int file_list(const char *directory, struct dirent ***children)
{
    return scandir(directory, children, is_child, by_name);
}

char *file_join(const char *directory, const char *name)
{
    char *path;
    bool needs_slash = directory[0] != '\0' && directory[strlen(directory) - 1] != '/';
    int length = asprintf(&path, "%s%s%s", directory, needs_slash ? "/" : "", name);
    return must(length < 0 ? NULL : path);
}

char *file_skip_bom(char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

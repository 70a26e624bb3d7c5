/* Moving fetched files to their places. */
#include "ctl/fetch/merge.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "ctl/options.h"
#include "jobs/protocol/content.h"
#include "lib/base/file.h"
#include "lib/base/utf8.h"

static void fail(struct merge *merge, const char *path)
{
    ctl_fail("cannot write %s: %s; choose another directory", path, strerror(errno));
    merge->failed = true;
}

static bool is_equal(const char *from, const struct stat *ours, const char *to,
                     const struct stat *theirs)
{
    if (((ours->st_mode ^ theirs->st_mode) & S_IFMT) != 0 || ours->st_size != theirs->st_size)
        return false;
    char one[PATH_MAX] = "", other[PATH_MAX] = "";
    if (S_ISLNK(ours->st_mode))
        return readlink(from, one, sizeof one - 1) > 0 &&
               readlink(to, other, sizeof other - 1) > 0 && strcmp(one, other) == 0;
    int fd = content_open(from, ours->st_size);
    if (fd < 0)
        return false;
    bool equal = content_read(fd, ours->st_size, NULL, one, NULL) == 0 &&
                 content_is_at(to, ours->st_size, one, NULL);
    close(fd);
    return equal;
}

static void settle_conflict(struct merge *merge, const char *from, const char *to, bool of_files)
{
    if (!merge->force || !of_files) {
        ctl_fail("%s is there already, and differs; move it, %s", to,
                 of_files ? "or replace it with --force" : "or choose another directory");
        json_array_append_new(merge->conflicts, utf8_json_string(to));
        merge->failed = true;
    } else if (rename(from, to) == 0) {
        ctl_fail("replaced %s", to);
        json_array_append_new(merge->replaced, utf8_json_string(to));
    } else {
        fail(merge, to);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): what is unpacked has a limited depth */
static void merge_children(struct merge *merge, const char *from, const char *to)
{
    struct dirent **children;
    int count = file_list(from, &children);
    if (count < 0) {
        fail(merge, to);
        return;
    }
    for (int i = 0; i < count; i++) {
        char *ours = file_join(from, children[i]->d_name);
        char *theirs = file_join(to, children[i]->d_name);
        merge_tree(merge, ours, theirs);
        free(ours);
        free(theirs);
        free(children[i]);
    }
    free(children);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void merge_tree(struct merge *merge, const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return;
    struct stat ours, theirs;
    if (lstat(from, &ours) < 0 || lstat(to, &theirs) < 0) {
        /* NFS does not know that flag. */
        if (errno != ENOENT || rename(from, to) < 0)
            fail(merge, to);
    } else if (S_ISDIR(ours.st_mode) && S_ISDIR(theirs.st_mode)) {
        merge_children(merge, from, to);
    } else if (!is_equal(from, &ours, to, &theirs)) {
        settle_conflict(merge, from, to, !S_ISDIR(ours.st_mode) && !S_ISDIR(theirs.st_mode));
    }
}

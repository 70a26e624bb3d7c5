/* Putting copies where "ringctl cp" says. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/files/targets.h"
#include "lib/base/file.h"

static const char *destination_of(const struct intake *intake)
{
    const char *destination = fields_get(intake->opening, "destination");
    return destination != NULL ? destination : "";
}

/* As with cp(1), a single source takes the destination's name unless that is a directory. But a
 * directory does not go into one of its own name, so that a repeated copy changes nothing. */
static bool goes_into_destination(const struct intake *intake)
{
    const struct copy_file *source = intake->copies.files;
    const char *destination = destination_of(intake);
    struct stat status;
    return fields_get(intake->opening, "into") != NULL ||
           (stat(destination, &status) == 0 && S_ISDIR(status.st_mode) &&
            !(S_ISDIR(source->status.st_mode) && strcmp(source->name, basename(destination)) == 0));
}

static char *path_of(const char *destination, const char *name, bool goes_into)
{
    if (goes_into)
        return file_join(destination, name);
    const char *rest = strchr(name, '/');
    return rest != NULL ? file_join(destination, rest + 1) : file_join("", destination);
}

/* Nothing is made yet, since nodes that share a disk must all see it as it was. */
static int choose_paths(struct intake *intake, struct error *error)
{
    const char *destination = destination_of(intake);
    if (destination[0] != '/' || strlen(destination) + COPY_NAME_MAX + NAME_MAX >= PATH_MAX)
        return error_set(error, "the destination's path is too long; choose a shorter one");
    bool goes_into = intake->copies.count > 0 && goes_into_destination(intake);
    for (size_t i = 0; i < intake->copies.count; i++) {
        struct copy_file *file = &intake->copies.files[i];
        file->path = path_of(destination, file->name, goes_into);
        struct stat status;
        if (S_ISREG(file->status.st_mode) && stat(file->path, &status) == 0 &&
            !S_ISREG(status.st_mode))
            return error_set(error,
                             "%.800s is there, and is not a regular file; move it, or name "
                             "another destination",
                             file->path);
        intake->wanted[i] =
            S_ISREG(file->status.st_mode) &&
            !content_is_at(file->path, file->status.st_size, file->hash, &intake->pulse);
        pulse_beat(&intake->pulse);
    }
    return draft_check_room(destination, intake_lacking_bytes(intake), error);
}

/* Each with its own mode from the start, since that may be what keeps its files private. */
static int make_directory(const struct copy_file *directory, struct error *error)
{
    mode_t mode = (directory->status.st_mode & ACCESSPERMS) | S_IRWXU;
    struct stat status;
    if (stat(directory->path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    if (file_make_directory(directory->path, mode) < 0 || stat(directory->path, &status) < 0)
        return draft_fail(directory->path, error);
    errno = ENOTDIR;
    if (!S_ISDIR(status.st_mode))
        return draft_fail(directory->path, error);
    chmod(directory->path, mode);
    return 0;
}

static int make_parents(const struct intake *intake, const struct copy_file *file,
                        struct error *error)
{
    char name[COPY_NAME_MAX + 1];
    for (const char *slash = file->name; (slash = strchr(slash, '/')) != NULL; slash++) {
        snprintf(name, sizeof name, "%.*s", (int)(slash - file->name), file->name);
        if (make_directory(copy_find(&intake->copies, name), error) < 0)
            return -1;
    }
    return strchr(file->name, '/') == NULL && file_make_parent(file->path, 0755) < 0
               ? draft_fail(file->path, error)
               : 0;
}

static int open_file(struct intake *intake, const struct copy_file *file, struct error *error)
{
    if (make_parents(intake, file, error) < 0)
        return -1;
    if (draft_open(&intake->draft, file->path, true) < 0)
        return draft_fail(file->path, error);
    intake->draft.uncached = true;
    return 0;
}

static int keep_file(struct intake *intake, const struct copy_file *file, struct error *error)
{
    return draft_keep(&intake->draft, file->status.st_mode & ACCESSPERMS, file->status.st_mtime) < 0
               ? draft_fail(file->path, error)
               : 0;
}

static int finish_entry(const struct copy_file *file, struct error *error)
{
    struct stat status;
    if (S_ISDIR(file->status.st_mode))
        return make_directory(file, error);
    if (S_ISLNK(file->status.st_mode))
        return copy_is_link_at(file, file->path) || draft_symlink(file->target, file->path) == 0
                   ? 0
                   : draft_fail(file->path, error);
    if (stat(file->path, &status) == 0 && ((status.st_mode ^ file->status.st_mode) & ACCESSPERMS))
        chmod(file->path, file->status.st_mode & ACCESSPERMS);
    return 0;
}

static int finish_paths(struct intake *intake, struct error *error)
{
    for (size_t i = 0; i < intake->copies.count; i++) {
        if (finish_entry(&intake->copies.files[i], error) < 0)
            return -1;
        pulse_beat(&intake->pulse);
    }
    return 0;
}

const struct intake_target target_path = { choose_paths, open_file, keep_file, finish_paths };

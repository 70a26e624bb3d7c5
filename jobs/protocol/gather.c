/* Making a list of copies from what the user names. */
#include "jobs/protocol/gather.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jobs/protocol/program.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static size_t count_slashes(const char *name)
{
    size_t count = 0;
    for (; *name != '\0'; name++)
        count += *name == '/';
    return count;
}

static int check_limits(const struct copy_list *list, const struct copy_file *file,
                        struct error *error)
{
    mode_t mode = file->status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return error_set(error, "it is not a regular file or a directory; leave it out");
    if (list->count >= COPY_COUNT_MAX)
        return error_set(error, "that makes more than %d files; pack them into an archive",
                         COPY_COUNT_MAX);
    if (strlen(file->name) > COPY_NAME_MAX || count_slashes(file->name) >= COPY_DEPTH_MAX ||
        (file->target != NULL && strlen(file->target) > COPY_NAME_MAX))
        return error_set(error, "a name may have %d bytes and %d parts; pack it into an archive",
                         COPY_NAME_MAX, COPY_DEPTH_MAX);
    if (file->status.st_size > COPY_BYTES_MAX)
        return error_set(error, "it has more than 1 TiB; split it");
    return 0;
}

/* Directories of one name become one. */
static int add_entry(struct copy_list *list, const struct copy_file *file, struct error *error)
{
    struct copy_file *other = copy_find(list, file->name);
    if (other == NULL) {
        if (check_limits(list, file, error) < 0)
            return error_wrap(error, "cannot copy %.700s", file->path ? file->path : file->name);
        copy_append(list, file);
        return 0;
    }
    if (S_ISDIR(other->status.st_mode) && S_ISDIR(file->status.st_mode)) {
        other->is_program &= file->is_program;
        return 0;
    }
    /* One may be a link that was named, and so followed, and the other the same in its directory.
     */
    struct stat ours, theirs;
    if (file->path != NULL && other->path != NULL &&
        (is_same_file(&other->status, &file->status) ||
         (stat(file->path, &ours) == 0 && stat(other->path, &theirs) == 0 &&
          S_ISREG(ours.st_mode) && is_same_file(&ours, &theirs))))
        return 0;
    return error_set(error, "cannot copy two files called %s; rename one", file->name);
}

static int add_parents(struct copy_list *list, const char *name, bool is_program,
                       struct error *error)
{
    int result = 0;
    for (const char *slash = name; result == 0 && (slash = strchr(slash, '/')) != NULL; slash++) {
        struct copy_file parent = { .name = must(strndup(name, (size_t)(slash - name))),
                                    .status.st_mode = S_IFDIR | 0755,
                                    .is_program = is_program };
        result = add_entry(list, &parent, error);
        free(parent.name);
    }
    return result;
}

static int add_tree(struct copy_list *list, struct copy_file *file, struct error *error);

/* NOLINTNEXTLINE(misc-no-recursion): COPY_DEPTH_MAX bounds it */
static int add_child(struct copy_list *list, const struct copy_file *parent, const char *last,
                     struct error *error)
{
    char target[PATH_MAX] = "";
    struct copy_file file = { .name = file_join(parent->name, last),
                              .path = file_join(parent->path, last) };
    int result = lstat(file.path, &file.status);
    if (result == 0 && S_ISLNK(file.status.st_mode)) {
        file.target = target;
        result = readlink(file.path, target, sizeof target - 1) < 0 ? -1 : 0;
    }
    result = result < 0 ? error_set(error, "cannot copy %s: %s", file.path, strerror(errno))
                        : add_tree(list, &file, error);
    free(file.name);
    free(file.path);
    return result;
}

/* A directory with an empty name stands for what it holds.
 * NOLINTNEXTLINE(misc-no-recursion) */
static int add_tree(struct copy_list *list, struct copy_file *file, struct error *error)
{
    if (!S_ISREG(file->status.st_mode))
        file->status.st_size = 0;
    int result = file->name[0] != '\0' ? add_entry(list, file, error) : 0;
    if (result < 0 || !S_ISDIR(file->status.st_mode))
        return result;
    struct dirent **children;
    int count = file_list(file->path, &children);
    if (count < 0)
        return error_set(error, "cannot copy %s: %s", file->path, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = add_child(list, file, children[i]->d_name, error);
        free(children[i]);
    }
    free(children);
    return result;
}

static int hash_from(struct copy_list *list, size_t first, struct error *error)
{
    int result = 0;
    for (size_t i = first; i < list->count && result == 0; i++) {
        struct copy_file *file = &list->files[i];
        if (!S_ISREG(file->status.st_mode))
            continue;
        int fd = copy_open(list, i);
        if (fd < 0 || content_read(fd, file->status.st_size, NULL, file->hash, NULL) < 0)
            result = error_set(error, "cannot copy %s: %s", file->path, strerror(errno));
        if (fd >= 0)
            close(fd);
    }
    return result;
}

/* Without empty parts and ".". Returns false if the path may lead out of the current directory. */
static bool tidy_path(const char *path, char name[PATH_MAX])
{
    bool is_below = path[0] != '/';
    name[0] = '\0';
    while (*(path += strspn(path, "/")) != '\0') {
        int length = (int)strcspn(path, "/");
        is_below &= length != 2 || strncmp(path, "..", 2) != 0;
        if (length != 1 || path[0] != '.')
            text_append(name, PATH_MAX, "%s%.*s", name[0] != '\0' ? "/" : "", length, path);
        path += length;
    }
    return is_below;
}

static const char *last_component(const char *path, char room[PATH_MAX])
{
    tidy_path(path, room);
    if ((room[0] == '\0' || strcmp(basename(room), "..") == 0) && realpath(path, room) == NULL)
        return "";
    return basename(room);
}

/* A path below the current directory keeps its place, and so its neighbours. */
static const char *name_of(const char *path, char room[PATH_MAX])
{
    return tidy_path(path, room) ? room : last_component(path, room);
}

int copy_add(struct copy_list *list, const char *path, const char *name, bool is_program,
             struct error *error)
{
    char room[PATH_MAX];
    struct copy_file file = { .name = (char *)(name != NULL ? name : last_component(path, room)),
                              .path = (char *)path,
                              .is_program = is_program };
    if (stat(path, &file.status) < 0)
        return error_set(error, "cannot copy %s: %s", path, strerror(errno));
    if (is_program && !S_ISREG(file.status.st_mode))
        return error_set(error, "cannot copy %s: it is not a regular file", path);
    size_t first = list->count;
    return add_parents(list, file.name, is_program, error) < 0 || add_tree(list, &file, error) < 0
               ? -1
               : hash_from(list, first, error);
}

void copy_name_program(const char *command, struct bytes *fields)
{
    char path[PATH_MAX], room[PATH_MAX];
    program_find(command, path);
    fields_add(fields, "copy=%s", name_of(path, room));
}

int copy_add_program(struct copy_list *list, const char *command, struct error *error)
{
    char path[PATH_MAX], room[PATH_MAX];
    program_find(command, path);
    if (access(path, X_OK) < 0)
        return error_set(error, "cannot copy the program %s: %s", command, strerror(errno));
    return copy_add(list, path, name_of(path, room), true, error);
}

int copy_add_file(struct copy_list *list, const char *path, struct error *error)
{
    char room[PATH_MAX];
    return copy_add(list, path, name_of(path, room), false, error);
}

static int directory_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* The directory that holds an entry on this machine. */
static bool find_home(const struct copy_file *file, struct stat *home)
{
    char path[PATH_MAX] = "";
    if (file->path == NULL)
        return false;
    if (S_ISDIR(file->status.st_mode))
        snprintf(path, sizeof path, "%s/..", file->path);
    else
        snprintf(path, sizeof path, "%.*s.", directory_length(file->path), file->path);
    return stat(path, home) == 0;
}

/* Set `name` to where a program would be beside a neighbour. Returns false if it has none, or is
 * beside one already. */
static bool find_place(const struct copy_list *list, const struct copy_file *program,
                       char name[PATH_MAX])
{
    struct stat home, other;
    bool found = false;
    if (!find_home(program, &home))
        return false;
    for (const struct copy_file *file = list->files; file < list->files + list->count; file++) {
        if (file->is_program || !find_home(file, &other) || !is_same_file(&home, &other))
            continue;
        snprintf(name, PATH_MAX, "%.*s%s", directory_length(file->name), file->name,
                 basename(program->name));
        if (strcmp(name, program->name) == 0)
            return false;
        found = true;
    }
    return found;
}

static int place_program(struct copy_list *list, size_t index, struct error *error)
{
    char name[PATH_MAX], target[PATH_MAX] = "";
    struct copy_file moved = list->files[index];
    if (!find_place(list, &moved, name))
        return 0;
    const struct copy_file *taken = copy_find(list, name);
    if (taken != NULL && !is_same_file(&taken->status, &moved.status))
        return 0;
    moved.name = name;
    if (add_entry(list, &moved, error) < 0)
        return -1;
    struct copy_file *link = &list->files[index];
    for (size_t depth = count_slashes(link->name); depth > 0; depth--)
        text_append(target, sizeof target, "../");
    text_append(target, sizeof target, "%s", name);
    link->target = must(strdup(target));
    link->status = (struct stat){ .st_mode = S_IFLNK | ACCESSPERMS };
    link->hash[0] = '\0';
    return 0;
}

int copy_place_programs(struct copy_list *list, struct error *error)
{
    for (size_t i = 0, count = list->count; i < count; i++) {
        if (list->files[i].is_program && S_ISREG(list->files[i].status.st_mode) &&
            place_program(list, i, error) < 0)
            return -1;
    }
    return 0;
}

/* The files that a job takes to its nodes. */
#include "jobs/protocol/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/protocol/program.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

int copy_add(struct copy_list *list, const char *path, const char *name, bool is_program,
             struct error *error)
{
    struct copy_file file = { .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                              .is_program = is_program };
    if (file.fd < 0)
        return error_set(error, "cannot copy %s: %s", path, strerror(errno));
    int result = 0;
    if (fstat(file.fd, &file.status) < 0 || !S_ISREG(file.status.st_mode))
        result = error_set(error, "cannot copy %s: it is not a regular file", path);

    for (size_t i = 0; i < list->count && result == 0; i++) {
        const struct copy_file *other = &list->files[i];
        if (strcmp(other->name, name) != 0)
            continue;
        if (other->status.st_dev == file.status.st_dev &&
            other->status.st_ino == file.status.st_ino)
            result = 1;
        else
            result = error_set(error, "cannot copy two files called %s; rename one", name);
    }
    if (result != 0) {
        close(file.fd);
        return MIN(result, 0);
    }
    file.name = must(strdup(name));
    list->files = must(reallocarray(list->files, list->count + 1, sizeof file));
    list->files[list->count++] = file;
    return 0;
}

/* A path below the current directory keeps its place, and so its neighbours. */
static const char *name_of(const char *path)
{
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    bool is_outside =
        path[0] == '/' || strncmp(path, "../", 3) == 0 || strstr(path, "/../") != NULL;
    return is_outside ? basename(path) : path;
}

void copy_name_program(const char *command, struct bytes *fields)
{
    char path[PATH_MAX];
    program_find(command, path);
    fields_add(fields, "copy=%s", name_of(path));
}

int copy_add_program(struct copy_list *list, const char *command, struct error *error)
{
    char path[PATH_MAX];
    program_find(command, path);
    if (access(path, X_OK) < 0)
        return error_set(error, "cannot copy the program %s: %s", command, strerror(errno));
    return copy_add(list, path, name_of(path), true, error);
}

int copy_add_file(struct copy_list *list, const char *path, struct error *error)
{
    return copy_add(list, path, name_of(path), false, error);
}

static void announce(const struct copy_file *file, struct wire *wire)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "name=%s", file->name);
    fields_add(&fields, "mode=%u", (unsigned)file->status.st_mode);
    fields_add(&fields, "mtime=%lld", (long long)file->status.st_mtime);
    if (file->is_program)
        fields_add(&fields, "program=yes");
    wire_send_fields(wire, AGENT_FILE, &fields);
}

int copy_send(const struct copy_list *list, struct copy_progress *progress, struct wire *wire,
              struct error *error)
{
    while (progress->file < list->count && !wire_is_busy(wire)) {
        const struct copy_file *file = &list->files[progress->file];
        if (progress->offset == 0)
            announce(file, wire);
        char data[AGENT_CHUNK_BYTES];
        size_t wanted = MIN(sizeof data, (size_t)(file->status.st_size - progress->offset));
        ssize_t size = pread(file->fd, data, wanted, progress->offset);
        if (size != (ssize_t)wanted)
            return error_set(error, "cannot copy %s: %s", file->name,
                             size < 0 ? strerror(errno) : "it has shrunk since the job began");
        wire_send(wire, FRAME(AGENT_FILE_DATA, .payload = frames_bytes(data, wanted)));
        progress->offset += size;
        if (progress->offset == file->status.st_size)
            *progress = (struct copy_progress){ .file = progress->file + 1 };
    }
    return 0;
}

void copy_clear(struct copy_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->files[i].name);
        close(list->files[i].fd);
    }
    free(list->files);
    *list = (struct copy_list){ 0 };
}

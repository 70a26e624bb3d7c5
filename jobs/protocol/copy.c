/* A list of copies, and its spelling in frames. */
#include "jobs/protocol/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static char *duplicate(const char *text)
{
    return text != NULL ? must(strdup(text)) : NULL;
}

struct copy_file *copy_append(struct copy_list *list, const struct copy_file *file)
{
    struct copy_file own = *file;
    own.name = duplicate(file->name);
    own.path = duplicate(file->path);
    own.target = duplicate(file->target);
    if (list->indexes == NULL)
        list->indexes = must(json_object());
    json_object_set_new_nocheck(list->indexes, own.name, json_integer((json_int_t)list->count));
    if (powerof2(list->count))
        list->files = must(reallocarray(list->files, MAX(2 * list->count, 1UL), sizeof own));
    list->files[list->count] = own;
    return &list->files[list->count++];
}

struct copy_file *copy_find(const struct copy_list *list, const char *name)
{
    const json_t *index = json_object_get(list->indexes, name);
    return index != NULL ? &list->files[json_integer_value(index)] : NULL;
}

int copy_open(const struct copy_list *list, size_t index)
{
    if (index < list->count && S_ISREG(list->files[index].status.st_mode))
        return open(list->files[index].path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

bool copy_is_link_at(const struct copy_file *link, const char *path)
{
    char target[COPY_NAME_MAX + 2] = "";
    return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, link->target) == 0;
}

uint64_t copy_total_bytes(const struct copy_list *list)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < list->count; i++)
        bytes += (uint64_t)list->files[i].status.st_size;
    return bytes;
}

void copy_announce(const struct copy_file *file, struct bytes *queue)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "name=%s", file->name);
    fields_add(&fields, "mode=%u", (unsigned)file->status.st_mode);
    fields_add(&fields, "mtime=%lld", (long long)MAX(file->status.st_mtime, 0));
    if (S_ISREG(file->status.st_mode)) {
        fields_add(&fields, "size=%lld", (long long)file->status.st_size);
        fields_add(&fields, "hash=%s", file->hash);
    }
    if (file->target != NULL)
        fields_add(&fields, "target=%s", file->target);
    if (file->is_program)
        fields_add(&fields, "program=yes");
    frames_append(queue, FRAME(AGENT_FILE, .payload = fields));
    bytes_clear(&fields);
}

/* Its directory has passed the same test. */
static bool is_new_name(const struct copy_list *list, const char *name)
{
    char parent[COPY_NAME_MAX + 1];
    if (name == NULL || !text_copy(parent, sizeof parent, name) || copy_find(list, name) != NULL)
        return false;
    const char *last = basename(name);
    if (strcmp(last, "") == 0 || strcmp(last, ".") == 0 || strcmp(last, "..") == 0)
        return false;
    if (last == name)
        return true;
    parent[last - name - 1] = '\0';
    const struct copy_file *directory = copy_find(list, parent);
    return directory != NULL && S_ISDIR(directory->status.st_mode);
}

static bool take_kind(struct copy_file *file, const struct bytes *fields)
{
    if (S_ISLNK(file->status.st_mode)) {
        file->target = (char *)fields_get(fields, "target");
        return file->target != NULL && strlen(file->target) <= COPY_NAME_MAX;
    }
    if (!S_ISREG(file->status.st_mode))
        return S_ISDIR(file->status.st_mode);
    const char *hash = fields_get(fields, "hash");
    uint64_t size = fields_number(fields, "size");
    file->status.st_size = (off_t)size;
    return size <= COPY_BYTES_MAX && content_is_hash(hash) &&
           text_copy(file->hash, sizeof file->hash, hash);
}

int copy_take(struct copy_list *list, const struct bytes *fields, struct error *error)
{
    struct copy_file file = { .name = (char *)fields_get(fields, "name"),
                              .is_program = fields_get(fields, "program") != NULL };
    file.status.st_mode = (mode_t)fields_number(fields, "mode") & (S_IFMT | ACCESSPERMS);
    file.status.st_mtime = (time_t)MIN(fields_number(fields, "mtime"), (uint64_t)INT64_MAX);
    if (list->count >= COPY_COUNT_MAX || !is_new_name(list, file.name) || !take_kind(&file, fields))
        return error_set(error, "the list of copies is malformed; see that every node has the same "
                                "release of ringd");
    copy_append(list, &file);
    return 0;
}

void copy_clear(struct copy_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->files[i].name);
        free(list->files[i].path);
        free(list->files[i].target);
    }
    if (list->folder != NULL)
        close(list->lock);
    free(list->folder);
    free(list->files);
    json_decref(list->indexes);
    *list = (struct copy_list){ 0 };
}

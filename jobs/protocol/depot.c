/* The folders of a node's depot. */
#include "jobs/protocol/depot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/frame.h"
#include "lib/base/util.h"

#define LIST_BYTES_MAX (AGENT_PAYLOAD_MAX + (size_t)COPY_COUNT_MAX * 3 * COPY_NAME_MAX)

void depot_path(char path[PATH_MAX], const char *state_dir, const char *part, const char *name)
{
    snprintf(path, PATH_MAX, "%s/depot/%s/%s", state_dir, part, name);
}

/* A set-up has its user's environment, so nobody else may look. */
void depot_prepare(char path[PATH_MAX], const char *state_dir, const char *part, const char *name)
{
    snprintf(path, PATH_MAX, "%s/depot", state_dir);
    mkdir(path, 0700);
    depot_path(path, state_dir, part, "");
    mkdir(path, 0700);
    depot_path(path, state_dir, part, name);
}

void depot_sweep_path(char path[PATH_MAX], const char *state_dir, uint64_t job, const char *deposit)
{
    snprintf(path, PATH_MAX, "%s/work/job-%" PRIu64 "-%.8s", state_dir, job, deposit);
}

static int lock_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        flock(fd, LOCK_SH);
    return fd;
}

int depot_hold(struct copy_list *list, const char *folder)
{
    int lock = lock_folder(folder);
    if (lock < 0)
        return -1;
    list->lock = lock;
    list->folder = must(strdup(folder));
    for (struct copy_file *file = list->files; file < list->files + list->count; file++) {
        if (S_ISREG(file->status.st_mode))
            file->path = file_join(folder, file->hash);
    }
    return 0;
}

void depot_spell(const struct bytes *setup, const struct copy_list *list, struct bytes *text)
{
    bytes_append(text, DEPOT_HEADER, strlen(DEPOT_HEADER));
    frames_append(text, FRAME(AGENT_SETUP, .number = list->count, .payload = *setup));
    for (size_t i = 0; i < list->count; i++)
        copy_announce(&list->files[i], text);
}

static bool take_frame(struct bytes *text, enum agent_frame type, struct frame *frame)
{
    struct bytes body;
    return frame_take(text, AGENT_HEADER_BYTES + AGENT_PAYLOAD_MAX, &body) == FRAME_WHOLE &&
           frames_parse(body.data, body.size, frame) && frame->type == type;
}

bool depot_parse(struct bytes text, struct bytes *setup, struct copy_list *list)
{
    size_t header = strlen(DEPOT_HEADER);
    if (text.size < header || memcmp(text.data, DEPOT_HEADER, header) != 0)
        return false;
    bytes_consume(&text, header);
    struct frame first, frame;
    struct error error;
    if (!take_frame(&text, AGENT_SETUP, &first))
        return false;
    bytes_append(setup, first.payload.data, first.payload.size);
    while (list->count < first.number) {
        if (!take_frame(&text, AGENT_FILE, &frame) || copy_take(list, &frame.payload, &error) < 0)
            return false;
    }
    return text.size == 0;
}

bool depot_is_intact(const struct copy_file *file, const struct stat *status)
{
    return status->st_size == file->status.st_size && status->st_mtime == DEPOT_MTIME;
}

static bool has_contents(const struct copy_list *list)
{
    struct stat status;
    for (const struct copy_file *file = list->files; file < list->files + list->count; file++) {
        if (file->path != NULL &&
            (stat(file->path, &status) < 0 || !depot_is_intact(file, &status)))
            return false;
    }
    return true;
}

static bool is_deposit(const char *folder)
{
    return content_is_hash(basename(folder));
}

static bool read_list(const char *folder, struct bytes *setup, struct copy_list *list)
{
    char *path = file_join(folder, "list"), hash[CONTENT_HASH_SIZE];
    struct stat status;
    struct bytes text = { 0 };
    if (stat(path, &status) == 0)
        text.data = file_read(path, MIN((size_t)status.st_size, LIST_BYTES_MAX), &text.size, NULL);
    if (text.data != NULL)
        content_hash(&text, hash);
    bool sound = text.data != NULL &&
                 (!is_deposit(folder) || strcmp(hash, basename(folder)) == 0) &&
                 depot_parse(text, setup, list);
    free(text.data);
    free(path);
    return sound;
}

bool depot_load(const char *folder, struct bytes *setup, struct copy_list *list)
{
    if (read_list(folder, setup, list) && depot_hold(list, folder) == 0 && has_contents(list))
        return true;
    bytes_clear(setup);
    copy_clear(list);
    return false;
}

void depot_release(struct copy_list *list)
{
    if (list->folder != NULL && !is_deposit(list->folder) &&
        flock(list->lock, LOCK_EX | LOCK_NB) == 0)
        file_remove_tree(list->folder);
    copy_clear(list);
}

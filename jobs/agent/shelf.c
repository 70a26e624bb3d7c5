/* The files of a site's pieces. */
#include "jobs/agent/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "jobs/agent/den.h"
#include "jobs/files/draft.h"
#include "jobs/protocol/content.h"
#include "lib/base/alloc.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

#define NANOSECONDS 1000000000LL

void shelf_find(struct shelf *shelf, const struct bytes *node)
{
    *shelf = (struct shelf){ fields_get(node, "socket"), .site = fields_get(node, "site") };
    snprintf(shelf->files, PATH_MAX, "%s/kept/%s", fields_get(node, "state"), shelf->site);
}

int shelf_make(struct shelf *shelf, struct error *error)
{
    return den_make(shelf->saves, "saves", shelf->site) == 0 ? 0 : draft_fail(shelf->saves, error);
}

void shelf_remove(const struct shelf *shelf)
{
    file_remove_tree(shelf->saves);
    file_remove_tree(shelf->files);
}

static char *path_of(const struct shelf *shelf, const char *id)
{
    return file_join(id[0] == PIECE_FILE ? shelf->files : shelf->saves, id);
}

static void list_names(const char *directory, bool pieces, json_t *names)
{
    DIR *entries = opendir(directory);
    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;) {
        if (entry->d_type != DT_DIR && piece_is_id(entry->d_name) == pieces)
            json_array_append_new(names, json_string(entry->d_name));
    }
    if (entries != NULL)
        closedir(entries);
}

json_t *shelf_list(const struct shelf *shelf)
{
    json_t *ids = must(json_array());
    list_names(shelf->saves, true, ids);
    list_names(shelf->files, true, ids);
    return ids;
}

void shelf_drop(const struct shelf *shelf, const char *id)
{
    char *path = path_of(shelf, id), *spare;
    const char *rank = strchr(id, '.');
    if (id[0] == PIECE_SAVE && rank != NULL &&
        asprintf(&spare, "%s/" PIECE_FREE "%s", shelf->saves, rank + 1) > 0) {
        rename(path, spare);
        free(spare);
    }
    unlink(path);
    free(path);
}

void shelf_sweep(const struct shelf *shelf, bool all)
{
    json_t *names = must(json_array()), *name;
    list_names(shelf->saves, false, names);
    size_t i;
    json_array_foreach (names, i, name) {
        char *path = file_join(shelf->saves, json_string_value(name));
        if (all || strncmp(json_string_value(name), PIECE_FREE, strlen(PIECE_FREE)) == 0)
            unlink(path);
        free(path);
    }
    json_decref(names);
}

int shelf_tell_where(const struct shelf *shelf, const json_t *where, struct error *error)
{
    char *path = file_join(shelf->saves, PIECE_WHERE);
    struct bytes text = frames_from_json(where);
    int result = 0;
    if (where == NULL)
        unlink(path);
    else if (file_replace(path, text.data, text.size) < 0)
        result = draft_fail(path, error);
    bytes_clear(&text);
    free(path);
    return result;
}

void shelf_serve(const struct shelf *shelf, struct wire *wire, const struct frame *frame)
{
    char *id = must(strndup(frame->payload.data, frame->payload.size)), *path = path_of(shelf, id);
    char *data = must(malloc(PIECE_SLICE_BYTES));
    errno = ENOENT;
    int fd = piece_is_id(id) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status;
    ssize_t size = fd >= 0 && fstat(fd, &status) == 0
                       ? pread(fd, data, PIECE_SLICE_BYTES, (off_t)frame->number)
                       : -1;
    if (size >= 0)
        wire_send(wire, FRAME(AGENT_REPLY, 0, (uint64_t)status.st_size,
                              frames_bytes(data, (size_t)size)));
    else
        wire_send(wire, FRAME(AGENT_REPLY, 1, .payload = frames_text(strerror(errno))));
    if (fd >= 0)
        close(fd);
    free(data);
    free(path);
    free(id);
}

static int begin(struct draft *draft, const char *path, uint64_t size, struct error *error)
{
    file_make_parent(path, 0755);
    if (draft_check_room(path, size, error) < 0)
        return -1;
    return draft_open(draft, path, false) < 0 ? draft_fail(path, error) : 0;
}

struct arrival {
    char *path;
    struct draft draft;
};

static int take_slice(void *context, int fd, uint64_t offset, size_t size, uint64_t total,
                      struct error *error)
{
    static char data[PIECE_SLICE_BYTES];
    struct arrival *arrival = context;
    if (offset == 0)
        draft_drop(&arrival->draft);
    if ((offset == 0 && begin(&arrival->draft, arrival->path, total, error) < 0) ||
        ask_read(fd, data, size, error) < 0)
        return -1;
    const struct bytes slice = frames_bytes(data, size);
    return draft_write(&arrival->draft, &slice) < 0 ? draft_fail(arrival->path, error) : 0;
}

int shelf_fetch(const struct shelf *shelf, json_t *wanted, struct error *error)
{
    struct ring_client *client = NULL;
    bool swept = false;
    int result = json_object_size(wanted) == 0 || ring_connect(shelf->socket, &client) == 0
                     ? 0
                     : error_set(error, "%s", ring_error_text());
    for (void *at = json_object_iter(wanted); result == 0 && at != NULL;
         at = json_object_iter_next(wanted, at)) {
        const char *id = json_object_iter_key(at);
        if (id[0] == PIECE_SAVE && !swept)
            shelf_sweep(shelf, false); /* only processes use such memory again */
        swept |= id[0] == PIECE_SAVE;
        struct arrival arrival = { .path = path_of(shelf, id) };
        result = piece_fetch(client, json_object_iter_value(at), id, take_slice, &arrival, error);
        if (result == 0 && draft_keep(&arrival.draft, 0600, time(NULL)) < 0)
            result = draft_fail(arrival.path, error);
        draft_drop(&arrival.draft);
        free(arrival.path);
    }
    ring_close(client);
    return result;
}

/* A lease is refused while anybody here has the file open for writing, and makes the next writer
 * wait until it is closed. Network file systems refuse it for other reasons. */
static bool lock_writers_out(int fd)
{
    signal(SIGIO, SIG_IGN);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0 || errno != EAGAIN)
        return true;
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == NFS_SUPER_MAGIC || system.f_type == SMB2_SUPER_MAGIC);
}

static json_int_t nanoseconds(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

static bool has_changed(int fd, const struct stat *before)
{
    struct stat now;
    return fstat(fd, &now) != 0 || now.st_size != before->st_size ||
           nanoseconds(now.st_mtim) != nanoseconds(before->st_mtim);
}

static int copy_in(const struct shelf *shelf, int from, const struct stat *status, const char *id,
                   json_t **entry, struct error *error)
{
    char *path = path_of(shelf, id);
    struct draft draft = { 0 };
    int result = begin(&draft, path, (uint64_t)status->st_size, error);
    bool copied = result == 0 && content_copy(from, status->st_size, draft.fd, NULL) == 0;
    if (result == 0 && !has_changed(from, status)) {
        if (copied && draft_keep(&draft, 0600, time(NULL)) == 0)
            *entry = json_pack("{ss si sI}", "piece", id, "mode", status->st_mode & ACCESSPERMS,
                               "mtime", nanoseconds(status->st_mtim));
        else
            result = draft_fail(path, error);
    }
    draft_drop(&draft);
    free(path);
    return result;
}

int shelf_take_file(const struct shelf *shelf, const char *name, uint64_t version, json_t **entry,
                    struct error *error)
{
    char *path = must(strdup(name));
    escape_undo(path);
    *entry = NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), result = 0;
    struct stat status;
    if (fd < 0 && errno != ENOENT)
        result = error_set(error, "cannot read %.800s: %s", path, strerror(errno));
    else if (fd >= 0 && lock_writers_out(fd) && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        result = copy_in(shelf, fd, &status, piece_id(PIECE_FILE, version, arc4random()).text,
                         entry, error);
    if (fd >= 0)
        close(fd);
    free(path);
    return result;
}

/* Scripts choose the latest checkpoint by its time. */
int shelf_restore_file(const struct shelf *shelf, const char *name, const json_t *entry,
                       struct error *error)
{
    char *path = must(strdup(name)), *source = path_of(shelf, text_at(entry, "piece"));
    escape_undo(path);
    json_int_t mtime = number_at(entry, "mtime");
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                      { mtime / NANOSECONDS, mtime % NANOSECONDS } };
    struct draft draft = { 0 };
    struct stat status = { 0 };
    int from = open(source, O_RDONLY | O_CLOEXEC);
    int result = from >= 0 && fstat(from, &status) == 0
                     ? 0
                     : error_set(error, "cannot read %.800s: %s", source, strerror(errno));
    if (result == 0)
        result = begin(&draft, path, (uint64_t)status.st_size, error);
    if (result == 0 && (content_copy(from, status.st_size, draft.fd, NULL) < 0 ||
                        draft_keep(&draft, (mode_t)number_at(entry, "mode"), times[1].tv_sec) < 0))
        result = draft_fail(path, error);
    if (result == 0)
        utimensat(AT_FDCWD, path, times, 0);
    draft_drop(&draft);
    if (from >= 0)
        close(from);
    free(source);
    free(path);
    return result;
}

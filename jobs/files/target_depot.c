/* Taking copies into the depot. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/files/targets.h"
#include "jobs/files/tidy.h"
#include "jobs/protocol/depot.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/util.h"

enum {
    /* A larger content is on disk before it has a name. A smaller may be what a power cut left, so
     * it is checked before each use; that is quicker than waiting for the disk. */
    CHECKED_BYTES_MAX = 32 * 1024 * 1024,
    CONTENT_MODE = 0555,
};

static const char *state_of(const struct intake *intake)
{
    return fields_get(intake->node, "state");
}

static int open_content(struct intake *intake, const struct copy_file *file, struct error *error)
{
    return draft_open(&intake->draft, file->path, file->status.st_size > CHECKED_BYTES_MAX) < 0
               ? draft_fail(file->path, error)
               : 0;
}

/* A file system without hard links has no cache. */
static int keep_content(struct intake *intake, const struct copy_file *file, struct error *error)
{
    if (draft_keep(&intake->draft, CONTENT_MODE, DEPOT_MTIME) < 0)
        return draft_fail(file->path, error);
    char cached[PATH_MAX];
    depot_path(cached, state_of(intake), DEPOT_FILES, file->hash);
    draft_link(file->path, cached);
    return 0;
}

static bool take_from_cache(struct intake *intake, const struct copy_file *file)
{
    char cached[PATH_MAX];
    depot_path(cached, state_of(intake), DEPOT_FILES, file->hash);
    struct stat status;
    if (link(cached, file->path) < 0)
        return false;
    if (stat(file->path, &status) == 0 && depot_is_intact(file, &status) &&
        (status.st_size > CHECKED_BYTES_MAX ||
         content_is_at(file->path, status.st_size, file->hash, NULL)))
        return true;
    unlink(file->path);
    return false;
}

static int add_to_draft(void *draft, const struct bytes *data)
{
    return draft_write(draft, data);
}

static bool take_from_caller(struct intake *intake, const struct copy_file *file)
{
    const char *caller = fields_get(intake->opening, "caller");
    if (caller == NULL)
        return false;
    char *path = file_join(caller, file->name), hash[CONTENT_HASH_SIZE];
    int from = content_open(path, file->status.st_size);
    free(path);
    if (from < 0)
        return false;
    struct error unused;
    bool taken =
        draft_check_room(intake->copies.folder, (uint64_t)file->status.st_size, &unused) == 0 &&
        open_content(intake, file, &unused) == 0 &&
        content_read(from, file->status.st_size,
                     &(struct content_sink){ add_to_draft, &intake->draft }, hash,
                     &intake->pulse) == 0 &&
        strcmp(hash, file->hash) == 0 && keep_content(intake, file, &unused) == 0;
    draft_drop(&intake->draft);
    close(from);
    return taken;
}

static int make_folder(struct intake *intake, struct error *error)
{
    char path[PATH_MAX];
    depot_prepare(path, state_of(intake), DEPOT_FILES, "");
    depot_prepare(path, state_of(intake), DEPOT_HELD, "XXXXXX");
    return mkdtemp(path) == NULL || depot_hold(&intake->copies, path) < 0 ? draft_fail(path, error)
                                                                          : 0;
}

static int choose_contents(struct intake *intake, struct error *error)
{
    if (make_folder(intake, error) < 0)
        return -1;
    json_t *seen = must(json_object());
    for (size_t i = 0; i < intake->copies.count; i++) {
        const struct copy_file *file = &intake->copies.files[i];
        if (!S_ISREG(file->status.st_mode) || json_object_get(seen, file->hash) != NULL)
            continue;
        json_object_set_new(seen, file->hash, json_true());
        intake->wanted[i] = !take_from_cache(intake, file) && !take_from_caller(intake, file);
        pulse_beat(&intake->pulse);
    }
    json_decref(seen);
    uint64_t bytes = intake_lacking_bytes(intake);
    if (draft_check_room(state_of(intake), bytes, error) == 0)
        return 0;
    tidy_in_need(intake->node);
    return draft_check_room(state_of(intake), bytes, error);
}

static int write_list(const struct intake *intake, const struct bytes *text, bool lasting,
                      struct error *error)
{
    char *path = file_join(intake->copies.folder, "list");
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), result = 0;
    if (fd < 0 || content_write(fd, text->data, text->size) < 0 || (lasting && fsync(fd) < 0))
        result = draft_fail(path, error);
    if (fd >= 0)
        close(fd);
    free(path);
    return result;
}

static int choose_for_site(struct intake *intake, struct error *error)
{
    return intake->copies.count > 0 ? choose_contents(intake, error) : 0;
}

static int finish_site(struct intake *intake, struct error *error)
{
    if (intake->copies.count == 0)
        return 0;
    struct bytes text = { 0 };
    depot_spell(&(struct bytes){ 0 }, &intake->copies, &text);
    int result = write_list(intake, &text, false, error);
    bytes_clear(&text);
    return result;
}

static int save_folder(struct intake *intake, struct error *error)
{
    const struct copy_list *copies = &intake->copies;
    for (const struct copy_file *file = copies->files; file < copies->files + copies->count;
         file++) {
        if (file->path != NULL && file_sync(file->path) < 0)
            return draft_fail(file->path, error);
        pulse_beat(&intake->pulse);
    }
    return fsync(copies->lock) < 0 ? draft_fail(copies->folder, error) : 0;
}

/* If it is there and whole, it counts as new from now. */
static bool renew(const char *deposit)
{
    struct bytes setup = { 0 };
    struct copy_list copies = { 0 };
    bool whole = depot_load(deposit, &setup, &copies) && futimens(copies.lock, NULL) == 0;
    bytes_clear(&setup);
    copy_clear(&copies);
    return whole;
}

/* Another intake may have been quicker. A damaged deposit changes places, and goes with the intake.
 */
static int name_folder(const struct intake *intake, const char *deposit, struct error *error)
{
    const char *folder = intake->copies.folder;
    return rename(folder, deposit) == 0 || renew(deposit) ||
                   renameat2(AT_FDCWD, folder, AT_FDCWD, deposit, RENAME_EXCHANGE) == 0
               ? 0
               : draft_fail(deposit, error);
}

/* The directories above may be new too. If they are not, this is quick. */
static int save_name(const char *state_dir, struct error *error)
{
    static const char *const parts[] = { DEPOT_DEPOSITS, ".", ".." };
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        depot_path(path, state_dir, parts[i], "");
        if (file_sync(path) < 0)
            return draft_fail(path, error);
    }
    return 0;
}

static int finish_deposit(struct intake *intake, struct error *error)
{
    char id[CONTENT_HASH_SIZE], deposit[PATH_MAX];
    struct bytes text = { 0 };
    depot_spell(intake->opening, &intake->copies, &text);
    content_hash(&text, id);
    depot_prepare(deposit, state_of(intake), DEPOT_DEPOSITS, id);
    bool kept = renew(deposit) ||
                (write_list(intake, &text, true, error) == 0 && save_folder(intake, error) == 0 &&
                 name_folder(intake, deposit, error) == 0);
    bytes_clear(&text);
    return kept ? save_name(state_of(intake), error) : -1;
}

const struct intake_target target_site = { choose_for_site, open_content, keep_content,
                                           finish_site };
const struct intake_target target_deposit = { choose_contents, open_content, keep_content,
                                              finish_deposit };

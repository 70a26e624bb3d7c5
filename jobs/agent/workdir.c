/* Where a job runs on this node. */
#include "jobs/agent/workdir.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "jobs/agent/inputs.h"
#include "jobs/protocol/depot.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    MAKE_TRIES = 100,
};

static int cannot_make(struct workdir *workdir, struct error *error)
{
    error_set(error, "cannot make the work directory %s: %s", workdir->path, strerror(errno));
    workdir->path[0] = '\0';
    return -1;
}

static int make_for_site(struct workdir *workdir, struct error *error)
{
    size_t length = (size_t)snprintf(workdir->path, PATH_MAX, "%.4000s/work/job-%" PRIu64,
                                     workdir->state_dir, workdir->job);
    file_make_parent(workdir->path, 0755);
    /* An earlier site of this job, or a job of another ring, may have left files. */
    for (unsigned repeat = 2; mkdir(workdir->path, 0755) < 0; repeat++) {
        if (errno != EEXIST)
            return cannot_make(workdir, error);
        snprintf(workdir->path + length, PATH_MAX - length, ".%u", repeat);
    }
    char link[PATH_MAX], *target = file_join("../../work", basename(workdir->path));
    depot_prepare(link, workdir->state_dir, DEPOT_WORK, workdir->site);
    int result = symlink(target, link);
    free(target);
    if (result == 0)
        return 0;
    int failure = errno;
    rmdir(workdir->path);
    errno = failure;
    return cannot_make(workdir, error);
}

/* Another batch may remove the sweep's directory at any moment while that is empty. */
static int make_for_batch(struct workdir *workdir, const struct copy_list *copies, uint64_t batch,
                          struct error *error)
{
    depot_sweep_path(workdir->path, workdir->state_dir, workdir->job,
                     copies->folder != NULL ? basename(copies->folder) : "");
    text_append(workdir->path, PATH_MAX, "/batch-%" PRIu64, batch);
    for (unsigned tries = 0; mkdir(workdir->path, 0755) < 0; tries++) {
        if ((errno != ENOENT && errno != EEXIST) || tries == MAKE_TRIES)
            return cannot_make(workdir, error);
        if (errno == EEXIST)
            file_remove_tree(workdir->path);
        else if (file_make_parent(workdir->path, 0755) < 0)
            return cannot_make(workdir, error);
    }
    return 0;
}

/* A program that is a link stands for one that lies beside its helpers. */
void workdir_find_program(const struct workdir *workdir, const char *name, char path[PATH_MAX])
{
    char *named = file_join(workdir->path, name);
    struct stat status;
    if (lstat(named, &status) < 0 || !S_ISLNK(status.st_mode) || realpath(named, path) == NULL)
        text_copy(path, PATH_MAX, named);
    free(named);
}

static const struct copy_file *first_program(const struct copy_list *copies)
{
    for (size_t i = 0; i < copies->count; i++) {
        if (copies->files[i].is_program && !S_ISDIR(copies->files[i].status.st_mode))
            return &copies->files[i];
    }
    return NULL;
}

static bool uses_callers(const struct workdir *workdir)
{
    return workdir->why_not.text[0] == '\0';
}

/* A program runs from its copy even in the caller's directory, and may look for helpers beside it.
 */
static bool needs_own(const struct workdir *workdir, const struct copy_list *copies)
{
    return !uses_callers(workdir) || first_program(copies) != NULL;
}

static int furnish(struct workdir *workdir, const struct copy_list *copies, bool shares,
                   struct pulse *pulse, struct error *error)
{
    if (spread_out(&workdir->spread, workdir->path, copies, shares, pulse, error) < 0)
        return -1;
    const struct copy_file *program = first_program(copies);
    if (program != NULL && workdir->program == NULL) {
        workdir->program = must(malloc(PATH_MAX));
        workdir_find_program(workdir, program->name, workdir->program);
    }
    return uses_callers(workdir) || chdir(workdir->path) == 0
               ? 0
               : error_set(error, "cannot enter %s: %s", workdir->path, strerror(errno));
}

int workdir_enter(struct workdir *workdir, const struct copy_list *copies, const char *wanted,
                  struct pulse *pulse, struct error *words)
{
    inputs_find_in(wanted, copies, pulse, &workdir->why_not);
    if (needs_own(workdir, copies) &&
        (make_for_site(workdir, words) < 0 ||
         furnish(workdir, copies, uses_callers(workdir), pulse, words) < 0))
        return -1;
    if (uses_callers(workdir))
        return 0;
    error_set(words, "running in %s: %s", workdir->path, workdir->why_not.text);
    return 1;
}

int workdir_begin_task(struct workdir *workdir, const struct supply *supply, const char *wanted,
                       uint64_t batch, struct error *words)
{
    const struct copy_list *copies = &supply->copies;
    if (!workdir->has_chosen)
        inputs_find_in(wanted, copies, NULL, &workdir->why_not);
    workdir->has_chosen = true;
    if (workdir->spread.entries.size == 0 && needs_own(workdir, copies) &&
        (make_for_batch(workdir, copies, batch, words) < 0 ||
         furnish(workdir, copies, true, NULL, words) < 0)) {
        spread_clear(&workdir->spread);
        return -1;
    }
    if (uses_callers(workdir))
        return 0;
    error_set(words,
              "running in work directories, which \"ringctl fetch %" PRIu64 "\" brings back: %s",
              workdir->job, workdir->why_not.text);
    return 1;
}

bool workdir_end_task(struct workdir *workdir, uint64_t task, uint64_t batch)
{
    if (spread_is_untouched(&workdir->spread) || !spread_clear(&workdir->spread))
        return false;
    char kept[PATH_MAX];
    snprintf(kept, sizeof kept, "%.*s%" PRIu64 ".%" PRIu64,
             (int)(basename(workdir->path) - workdir->path), workdir->path, task, batch);
    rename(workdir->path, kept);
    return true;
}

void workdir_drop_task(struct workdir *workdir)
{
    if (spread_clear(&workdir->spread))
        file_remove_tree(workdir->path);
}

bool workdir_clean(struct workdir *workdir)
{
    bool remains = spread_clear(&workdir->spread);
    free(workdir->program);
    workdir->program = NULL;
    workdir->has_chosen = false;
    workdir->why_not.text[0] = '\0';
    if (remains || workdir->path[0] == '\0')
        return remains;
    if (workdir->site != NULL) {
        depot_path(workdir->path, workdir->state_dir, DEPOT_WORK, workdir->site);
        unlink(workdir->path);
    } else {
        *strrchr(workdir->path, '/') = '\0';
        rmdir(workdir->path);
    }
    workdir->path[0] = '\0';
    return false;
}

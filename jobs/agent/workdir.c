/* Where a job runs on this node, and the files that were copied there for it. */
#include "jobs/agent/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/protocol/frames.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

struct copy {
    SLIST_ENTRY(copy) next;
    char *path;
    const char *name; /* the end of `path`, below the work directory */
    bool is_program;
    int original; /* a nameless file with the same bytes, or -1 */
    FILE *out;    /* until it is complete */
    time_t mtime;
    struct stat complete;
};

static int make_directory(struct workdir *workdir, struct error *error)
{
    if (workdir->path[0] != '\0')
        return 0;
    size_t length = (size_t)snprintf(workdir->path, PATH_MAX, "%.4000s/work", workdir->state_dir);
    mkdir(workdir->path, 0755);
    /* An earlier site of this job, or a job of another ring, may have left files. */
    length +=
        (size_t)snprintf(workdir->path + length, PATH_MAX - length, "/job-%" PRIu64, workdir->job);
    for (unsigned repeat = 2; mkdir(workdir->path, 0755) < 0; repeat++) {
        if (errno != EEXIST) {
            error_set(error, "cannot make the work directory %s: %s", workdir->path,
                      strerror(errno));
            workdir->path[0] = '\0';
            return -1;
        }
        snprintf(workdir->path + length, PATH_MAX - length, ".%u", repeat);
    }
    return 0;
}

static int cannot_store(const struct copy *copy, struct error *error)
{
    return error_set(error, "cannot store the copy %s: %s", copy->path, strerror(errno));
}

/* The copy takes its original's time, which is in the past, so that any write to it shows. */
static int complete_copy(struct workdir *workdir, struct error *error)
{
    struct copy *copy = SLIST_FIRST(&workdir->copies);
    if (copy == NULL || copy->out == NULL)
        return 0;
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = copy->mtime } };
    if (fflush(copy->out) != 0 || futimens(fileno(copy->out), times) < 0 ||
        fstat(fileno(copy->out), &copy->complete) < 0)
        return cannot_store(copy, error);
    fclose(copy->out);
    copy->out = NULL;
    return 0;
}

int workdir_begin_copy(struct workdir *workdir, const struct bytes *fields, struct error *error)
{
    const char *name = fields_get(fields, "name");
    if (name == NULL)
        return error_set(error, "a copy has no name");
    if (complete_copy(workdir, error) < 0 || make_directory(workdir, error) < 0)
        return -1;

    struct copy *copy = must(calloc(1, sizeof *copy));
    SLIST_INSERT_HEAD(&workdir->copies, copy, next);
    copy->path = must(asprintf(&copy->path, "%s/%s", workdir->path, name) < 0 ? NULL : copy->path);
    copy->name = copy->path + strlen(workdir->path) + 1;
    copy->original = -1;
    copy->mtime = (time_t)fields_number(fields, "mtime");
    copy->is_program = fields_get(fields, "program") != NULL;
    if (copy->is_program && workdir->program == NULL)
        workdir->program = copy->path;

    for (char *slash = strchr(copy->name, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy->path, 0755);
        *slash = '/';
    }
    mode_t mode = (fields_number(fields, "mode") & 0777) | S_IRUSR;
    int fd = open(copy->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return cannot_store(copy, error);
    copy->out = must(fdopen(fd, "w"));
    return 0;
}

int workdir_write_copy(struct workdir *workdir, const struct bytes *data, struct error *error)
{
    struct copy *copy = SLIST_FIRST(&workdir->copies);
    if (copy == NULL || copy->out == NULL)
        return error_set(error, "data came for no copy");
    return fwrite(data->data, 1, data->size, copy->out) == data->size ? 0
                                                                      : cannot_store(copy, error);
}

static bool is_in_current_directory(const struct copy *copy)
{
    struct stat status;
    if (stat(copy->name, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size != copy->complete.st_size)
        return false;
    FILE *ours = fopen(copy->path, "re");
    FILE *theirs = fopen(copy->name, "re");
    bool same = ours != NULL && theirs != NULL;
    char expected[AGENT_CHUNK_BYTES], found[AGENT_CHUNK_BYTES];
    for (size_t size; same && (size = fread(expected, 1, sizeof expected, ours)) > 0;)
        same = fread(found, 1, size, theirs) == size && memcmp(expected, found, size) == 0;
    if (ours != NULL)
        fclose(ours);
    if (theirs != NULL)
        fclose(theirs);
    return same;
}

static int try_callers_directory(const struct workdir *workdir, const char *wanted,
                                 struct error *why_not)
{
    if (chdir(wanted) < 0) {
        int cause = errno;
        const struct passwd *user = getpwuid(geteuid());
        return error_set(why_not, "user %s cannot enter %s (%s); %s, or start elsewhere",
                         user != NULL ? user->pw_name : "of ringd", wanted, strerror(cause),
                         cause == EACCES ? "give that user access" : "create it on that node");
    }
    const struct copy *copy;
    SLIST_FOREACH (copy, &workdir->copies, next) {
        if (!copy->is_program && !is_in_current_directory(copy))
            return error_set(why_not, "%s does not hold the same %s there", wanted, copy->name);
    }
    return 0;
}

int workdir_enter(struct workdir *workdir, const char *wanted, struct error *words)
{
    if (complete_copy(workdir, words) < 0)
        return -1;
    if (try_callers_directory(workdir, wanted, words) == 0)
        return 0;
    if (make_directory(workdir, words) < 0)
        return -1;
    if (chdir(workdir->path) < 0)
        return error_set(words, "cannot enter %s: %s", workdir->path, strerror(errno));
    error_wrap(words, "running in %s", workdir->path);
    return 1;
}

static int keep_original(const struct workdir *workdir, struct copy *copy)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/.original-XXXXXX", workdir->path);
    copy->original = mkostemp(path, O_CLOEXEC);
    if (copy->original < 0)
        return -1;
    unlink(path);
    int from = open(copy->path, O_RDONLY | O_CLOEXEC);
    ssize_t moved = from < 0 ? -1 : 1;
    while (moved > 0)
        moved = sendfile(copy->original, from, NULL, INT_MAX);
    if (from >= 0)
        close(from);
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, copy->complete.st_mtim };
    return moved < 0 || futimens(copy->original, times) < 0
               ? -1
               : fchmod(copy->original, copy->complete.st_mode);
}

int workdir_keep_originals(struct workdir *workdir, struct error *error)
{
    struct copy *copy;
    SLIST_FOREACH (copy, &workdir->copies, next) {
        if (!copy->is_program && keep_original(workdir, copy) < 0)
            return cannot_store(copy, error);
    }
    return 0;
}

static void describe_copy(const struct copy *copy, struct bytes *fields)
{
    if (copy->is_program)
        fields_add(fields, "program=%s", copy->name);
    fields_add(fields, "copy=%s", copy->name);
    if (copy->original >= 0)
        fields_add(fields, "path=/proc/%d/fd/%d", getpid(), copy->original);
    else
        fields_add(fields, "path=%s", copy->path);
}

void workdir_describe(const struct workdir *workdir, struct bytes *fields)
{
    /* The job's first program must be the first on the next node too. */
    for (int round = 0; round < 2; round++) {
        const struct copy *copy;
        SLIST_FOREACH (copy, &workdir->copies, next) {
            if ((copy->path == workdir->program) == (round == 0))
                describe_copy(copy, fields);
        }
    }
}

static bool is_untouched(const struct copy *copy)
{
    struct stat now;
    return lstat(copy->path, &now) == 0 && now.st_ino == copy->complete.st_ino &&
           now.st_size == copy->complete.st_size && now.st_mtim.tv_nsec == 0 &&
           now.st_mtim.tv_sec == copy->complete.st_mtim.tv_sec;
}

bool workdir_clean(struct workdir *workdir)
{
    for (struct copy *copy; (copy = SLIST_FIRST(&workdir->copies)) != NULL;) {
        SLIST_REMOVE_HEAD(&workdir->copies, next);
        if (copy->out != NULL || is_untouched(copy))
            unlink(copy->path);
        if (copy->out != NULL)
            fclose(copy->out);
        if (copy->original >= 0)
            close(copy->original);
        for (char *slash; (slash = strrchr(copy->name, '/')) != NULL; rmdir(copy->path))
            *slash = '\0';
        free(copy->path);
        free(copy);
    }
    workdir->program = NULL;
    return workdir->path[0] != '\0' && rmdir(workdir->path) < 0 && errno == ENOTEMPTY;
}

/* Looking for a job's inputs in the caller's directory. */
#include "jobs/agent/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a reading of the files has found. It is kept in their folder of the depot. */
struct finding {
    char state[CONTENT_HASH_SIZE + 7]; /* a hash of their status */
    uint64_t differs;                  /* the first that does, or their count */
};

static bool looks_alike(const struct copy_file *file, struct bytes *states)
{
    struct stat status;
    if (S_ISLNK(file->status.st_mode))
        return copy_is_link_at(file, file->name);
    if (stat(file->name, &status) < 0 || ((status.st_mode ^ file->status.st_mode) & S_IFMT) != 0)
        return false;
    if (S_ISDIR(status.st_mode))
        return true;
    const uint64_t state[] = { status.st_dev, status.st_ino, (uint64_t)status.st_ctime,
                               (uint64_t)status.st_ctim.tv_nsec };
    bytes_append(states, state, sizeof state);
    return status.st_size == file->status.st_size;
}

static size_t read_all(const struct copy_list *copies, struct pulse *pulse)
{
    for (size_t i = 0; i < copies->count; i++) {
        const struct copy_file *file = &copies->files[i];
        if (!file->is_program && S_ISREG(file->status.st_mode) &&
            !content_is_at(file->name, file->status.st_size, file->hash, pulse))
            return i;
    }
    return copies->count;
}

static size_t read_or_recall(const struct copy_list *copies, const struct bytes *states,
                             struct pulse *pulse)
{
    struct finding now = { 0 }, earlier;
    content_hash(states, now.state);
    int fd = copies->folder != NULL
                 ? openat(copies->lock, "found1", O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return read_all(copies, pulse);
    if (read(fd, &earlier, sizeof earlier) == sizeof earlier &&
        memcmp(earlier.state, now.state, sizeof now.state) == 0) {
        now = earlier;
    } else {
        now.differs = read_all(copies, pulse);
        pwrite(fd, &now, sizeof now, 0);
    }
    close(fd);
    return now.differs;
}

/* The first that differs, or the count. */
static size_t compare(const struct copy_list *copies, struct pulse *pulse)
{
    struct bytes states = { 0 };
    size_t i = 0;
    while (i < copies->count &&
           (copies->files[i].is_program || looks_alike(&copies->files[i], &states)))
        i++;
    if (i == copies->count && states.size > 0)
        i = read_or_recall(copies, &states, pulse);
    bytes_clear(&states);
    return i;
}

int inputs_find_in(const char *wanted, const struct copy_list *copies, struct pulse *pulse,
                   struct error *why_not)
{
    if (chdir(wanted) < 0) {
        int cause = errno;
        const struct passwd *user = getpwuid(geteuid());
        return error_set(why_not, "user %s cannot enter %s (%s); %s, or start elsewhere",
                         user != NULL ? user->pw_name : "of ringd", wanted, strerror(cause),
                         cause == EACCES ? "give that user access" : "create it on that node");
    }
    size_t differs = compare(copies, pulse);
    return differs >= copies->count ? 0
                                    : error_set(why_not, "%s does not hold the same %s there",
                                                wanted, copies->files[differs].name);
}

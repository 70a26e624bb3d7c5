/* A file that is being written, and gets its name only when it is whole. */
#ifndef JOBS_FILES_DRAFT_H
#define JOBS_FILES_DRAFT_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* All zeros is none. */
struct draft {
    const char *path; /* that it will have; borrowed */
    int fd;
    bool lasting;         /* it is on disk before it has the name */
    bool uncached;        /* may be set then: a large one does not crowd others out of memory */
    off_t size;           /* so far */
    char alias[PATH_MAX]; /* a hidden name, where a file system has no nameless files; or "" */
};

/* These return 0, or -1 with errno set. */
int draft_open(struct draft *draft, const char *path, bool lasting);
int draft_write(struct draft *draft, const struct bytes *data);

/* Put it in the place of whatever file has that name. The draft is gone either way. */
int draft_keep(struct draft *draft, mode_t mode, time_t mtime);

/* The same in one step for a symbolic link, or a hard one. */
int draft_symlink(const char *target, const char *path);
int draft_link(const char *existing, const char *path);

/* Accepts none. */
void draft_drop(struct draft *draft);

/* Whether so many bytes fit in a directory, or in the nearest that exists above it, and leave some
 * room for the daemon and others. Returns 0, or -1 with an error. */
int draft_check_room(const char *directory, uint64_t bytes, struct error *error);

/* Set an error from errno, with its remedy. Returns -1. */
int draft_fail(const char *path, struct error *error);

#endif

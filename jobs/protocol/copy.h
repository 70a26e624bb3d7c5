/* A list of the files, directories and links that go to other nodes. Each comes after the directory
 * that holds it. */
#ifndef JOBS_PROTOCOL_COPY_H
#define JOBS_PROTOCOL_COPY_H

#include <sys/stat.h>

#include "jobs/protocol/content.h"
#include "lib/base/error.h"

enum {
    COPY_COUNT_MAX = 65536,
    COPY_NAME_MAX = 1024, /* bytes, also of where a link leads */
    COPY_DEPTH_MAX = 64,
};

#define COPY_BYTES_MAX ((off_t)1 << 40) /* of one file */

struct copy_file {
    char *name;                   /* on the nodes, relative to the directory that they choose */
    char *path;                   /* on this machine, or NULL */
    char *target;                 /* of a link, or NULL */
    char hash[CONTENT_HASH_SIZE]; /* of a regular file, or "" */
    struct stat status;           /* only the mode, size and st_mtime travel */
    bool is_program;              /* or a directory that is there only for one */
};

/* All zeros is an empty list. */
struct copy_list {
    struct copy_file *files;
    size_t count;
    json_t *indexes; /* by name */
    char *folder;    /* in this node's depot, if the files are there; see depot.h */
    int lock;        /* on that */
};

/* Append a copy of an entry, whose name must be new. The result lasts until the next. */
struct copy_file *copy_append(struct copy_list *list, const struct copy_file *file);

/* The entry of this name, or NULL. */
struct copy_file *copy_find(const struct copy_list *list, const char *name);

/* A descriptor for reading a regular file of the list, or -1 with errno set. */
int copy_open(const struct copy_list *list, size_t index);

/* Whether a path is a link that leads where this one does. */
bool copy_is_link_at(const struct copy_file *link, const char *path);

/* Of all its regular files. */
uint64_t copy_total_bytes(const struct copy_list *list);

/* Add an entry's AGENT_FILE to a queue. */
void copy_announce(const struct copy_file *file, struct bytes *queue);

/* Append the entry that such a frame's fields describe. No name is taken that could lead out of
 * the directory, by itself or through a link of the list. Returns 0, or -1 with an error. */
int copy_take(struct copy_list *list, const struct bytes *fields, struct error *error);

void copy_clear(struct copy_list *list);

#endif

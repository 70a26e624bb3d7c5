/* The files that a job takes to its nodes. They stay open, so that a node that joins the job late
 * gets the same program even if it has been rebuilt since. */
#ifndef JOBS_PROTOCOL_COPY_H
#define JOBS_PROTOCOL_COPY_H

#include <sys/stat.h>

#include "jobs/protocol/wire.h"
#include "lib/base/error.h"

struct copy_file {
    char *name; /* on the nodes, relative to the job's directory */
    int fd;
    struct stat status;
    bool is_program;
};

/* All zeros is an empty list. */
struct copy_list {
    struct copy_file *files;
    size_t count;
};

/* How far one node has got; all zeros at first. */
struct copy_progress {
    size_t file;
    off_t offset;
};

/* Add the program that `command` names here, before any file; or add a file. Return 0, or -1 with
 * an error. */
int copy_add_program(struct copy_list *list, const char *command, struct error *error);
int copy_add_file(struct copy_list *list, const char *path, struct error *error);

/* The same under any name. */
int copy_add(struct copy_list *list, const char *path, const char *name, bool is_program,
             struct error *error);

/* Queue more for one node, until its wire is busy. Returns 0, or -1 with an error. */
int copy_send(const struct copy_list *list, struct copy_progress *progress, struct wire *wire,
              struct error *error);

/* Add the field of AGENT_START by which a process runs the copy of this command. */
void copy_name_program(const char *command, struct bytes *fields);

void copy_clear(struct copy_list *list);

#endif

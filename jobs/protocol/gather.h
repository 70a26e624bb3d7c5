/* Making a list of copies from what the user names. Each file is read once, for its hash. */
#ifndef JOBS_PROTOCOL_GATHER_H
#define JOBS_PROTOCOL_GATHER_H

#include "jobs/protocol/copy.h"

/* All but the last return 0, or -1 with an error. */

/* Add the program that `command` names here, before any file; or a file, or a directory with all
 * that it holds. A link is followed only if it is named itself. */
int copy_add_program(struct copy_list *list, const char *command, struct error *error);
int copy_add_file(struct copy_list *list, const char *path, struct error *error);

/* The same under any name; with NULL, under its last component. */
int copy_add(struct copy_list *list, const char *path, const char *name, bool is_program,
             struct error *error);

/* After the last addition: put each program beside the copies of its neighbours, if it is not. A
 * link takes its place. */
int copy_place_programs(struct copy_list *list, struct error *error);

/* Add the field of AGENT_START by which a process runs the copy of this command. */
void copy_name_program(const char *command, struct bytes *fields);

#endif

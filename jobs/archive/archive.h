/* A tree of files as a tar archive, in frames of AGENT_PACKED. */
#ifndef JOBS_ARCHIVE_ARCHIVE_H
#define JOBS_ARCHIVE_ARCHIVE_H

#include <stdbool.h>

/* In a sweep's directory, each task's is a tree of its own. */

/* Write the frames for what the current directory holds, and last AGENT_READY. Returns false if the
 * reader has gone. */
bool pack_tree(int to, bool is_sweep);

enum unpack_outcome {
    UNPACK_WHOLE,
    UNPACK_BROKEN,  /* the last file may be cut short */
    UNPACK_LACKING, /* what was left out has been named */
};

/* Read such frames into the current directory, which must be empty. Nothing is written outside it,
 * and no link is made that leads out of its tree. `complain` is given words for the user. */
enum unpack_outcome unpack_tree(int from, bool is_sweep, void (*complain)(const char *words));

#endif

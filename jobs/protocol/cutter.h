/* Cutting some of a list's regular files into frames of AGENT_FILE_DATA. Every cutter cuts a file
 * at the same places, so a recipient can go on from one to another. */
#ifndef JOBS_PROTOCOL_CUTTER_H
#define JOBS_PROTOCOL_CUTTER_H

#include "jobs/protocol/copy.h"

/* A place in a list's bytes. At the end, `file` is the list's count. */
struct cutter_place {
    size_t file;
    off_t offset;
};

/* Set the first two, and call cutter_seek(). */
struct cutter {
    const struct copy_list *copies;
    const char *wanted; /* not 0 for each file to send */
    struct cutter_place next;
    bool is_open;
    int fd;
};

/* The first wanted file from `file` on, or the count. */
size_t cutter_next_wanted(const struct copy_list *copies, const char *wanted, size_t file);

/* The size of the frame's payload that begins there. */
size_t cutter_chunk_bytes(const struct copy_list *copies, struct cutter_place place);

/* Also closes its file, so end with it. */
void cutter_seek(struct cutter *cutter, struct cutter_place place);

static inline bool cutter_has_ended(const struct cutter *cutter)
{
    return cutter->next.file >= cutter->copies->count;
}

/* Append the next frame. A file's last is held back if the file is no longer the one that was
 * listed, so no recipient gets a mixture. Returns 0, or -1 with an error. */
int cutter_next(struct cutter *cutter, struct bytes *queue, struct error *error);

#endif

/* A node's depot of copies, "depot" in its state directory:
 *
 *     files/HASH      a cache of contents
 *     held/RANDOM/    a folder that a site uses, or that is being filled
 *     deposits/ID/    a folder that is on disk for good; ID is the hash of its list
 *     work/SITE       a link to that site's work directory
 *
 * A folder has a hard link to each of its contents, named by the hash, and a "list": DEPOT_HEADER,
 * which names the format, AGENT_SETUP, and an AGENT_FILE for each copy. Whoever uses a folder has a
 * shared lock on it. So anything can be dropped from the cache at any time. */
#ifndef JOBS_PROTOCOL_DEPOT_H
#define JOBS_PROTOCOL_DEPOT_H

#include <limits.h>

#include "jobs/protocol/copy.h"

#define DEPOT_HEADER "ringlst1"

#define DEPOT_FILES "files"
#define DEPOT_HELD "held"
#define DEPOT_DEPOSITS "deposits"
#define DEPOT_WORK "work"

enum {
    DEPOT_MTIME = 1000000000, /* of every content, so that a write through another link shows */
};

/* The path of one of those parts, or of a name in it. The second also makes the part. */
void depot_path(char path[PATH_MAX], const char *state_dir, const char *part, const char *name);
void depot_prepare(char path[PATH_MAX], const char *state_dir, const char *part, const char *name);

/* Where a sweep works. It holds "batch-B" for a batch that runs, and "T.B" for what task T left in
 * batch B. The deposit's id tells it from a sweep of another ring. */
void depot_sweep_path(char path[PATH_MAX], const char *state_dir, uint64_t job,
                      const char *deposit);

/* Lock a folder for a list, and set each regular file's path. Returns 0, or -1 with errno set. */
int depot_hold(struct copy_list *list, const char *folder);

/* Append the bytes of a "list". */
void depot_spell(const struct bytes *setup, const struct copy_list *list, struct bytes *text);

/* Fill an empty list, and append to `setup`, from those bytes. Returns whether they are sound. */
bool depot_parse(struct bytes text, struct bytes *setup, struct copy_list *list);

/* The same from a folder, which is then held. Returns false, and leaves both empty, unless it is
 * there and whole. */
bool depot_load(const char *folder, struct bytes *setup, struct copy_list *list);

/* Whether this is the status of a file's content as it was stored. */
bool depot_is_intact(const struct copy_file *file, const struct stat *status);

/* copy_clear(), and remove its folder unless that is a deposit or somebody else holds it. */
void depot_release(struct copy_list *list);

#endif

/* Moving fetched files to their places, beside what is there. */
#ifndef CTL_FETCH_MERGE_H
#define CTL_FETCH_MERGE_H

#include <jansson.h>
#include <stdbool.h>

/* Set `force`, and two empty arrays. */
struct merge {
    bool force;
    json_t *replaced;  /* the paths of files that were */
    json_t *conflicts; /* those that were left as they are, though another came */
    bool failed;
};

/* Move a tree onto a path of the same disk. Directories are joined, and an equal file stays. Every
 * other file that is in the way is named to the user. No link is followed. */
void merge_tree(struct merge *merge, const char *from, const char *to);

#endif

/* Host names as Slurm and pdsh shorten them: "node[01-04,07]". */
#ifndef JOBS_CORE_RANGES_H
#define JOBS_CORE_RANGES_H

#include <stddef.h>

#include "lib/base/error.h"

enum {
    RANGES_NAME_MAX = 255,   /* bytes in a name, and in a pattern */
    RANGES_NAMES_MAX = 4096, /* that one pattern stands for */
};

/* As strcspn(), but what stands between brackets ends nothing. */
size_t ranges_span(const char *text, const char *ends);

/* Visit each name of a pattern in the order written, until that returns -1. A number is padded with
 * zeros to the width of its range's first. Returns 0, or -1 with an error. */
typedef int ranges_visit(void *context, const char *name, struct error *error);
int ranges_expand(const char *pattern, ranges_visit *visit, void *context, struct error *error);

#endif

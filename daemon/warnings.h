/* A list of warnings, which each part that has trouble adds to whenever it is asked. */
#ifndef DAEMON_WARNINGS_H
#define DAEMON_WARNINGS_H

#include <jansson.h>

#include "lib/ring/warnings.h"

enum {
    WARNINGS_MAX = 16, /* of one node; more are left out */
};

/* Add {"kind", "text"} to an array. The text reads "CAUSE; REMEDY", and follows the node's name and
 * a colon. It should stay the same while the trouble does, since each change is logged and sent
 * round. Returns the warning, borrowed, for further fields; or NULL if the array is full. */
json_t *warnings_add(json_t *warnings, enum warning_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif

/* The text of PMI-1, by which MPICH talks to its launcher (Flux's RFC 13, and MPICH's 1.2). */
#ifndef JOBS_PROTOCOL_PMI_FORMAT_H
#define JOBS_PROTOCOL_PMI_FORMAT_H

#include <inttypes.h>
#include <stdbool.h>

#include "jobs/protocol/fields.h"

enum {
    PMI_NAME_MAX = 256,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = 1024,
};

/* ringd-pmix begins each program of a spawn so, and then escapes it by escape_text(). It may add
 * the lines env0, env1 and so on. */
#define PMI_ESCAPED "escaped"
#define PMI_ESCAPED_SPAWN "mcmd=spawn\n" PMI_ESCAPED "=yes\n"

/* The name of a world in PMIx, from its job's number and its own. By the '@', Open MPI 5 gives the
 * worlds of one job ids that cannot collide. */
#define PMI_NAMESPACE "ringd-%" PRIu64 "@%u"

/* What ringd-pmix calls itself there; and where it inherits the socket on which it listens. */
#define PMI_PMIX_SERVER "ringd"
#define PMI_PMIX_LISTENER_FD 3

/* The size of the first request with its last newline, or 0 if it has not all arrived. A spawn
 * request is several lines for each program; any other is one line. */
size_t pmi_request_size(const char *text, size_t size);

/* Add a one-line request's words as fields. MPICH escapes nothing, so a port or a value runs to the
 * end, and a service's name up to the port. */
void pmi_parse_line(const char *line, size_t size, struct bytes *fields);

/* Add the lines of a spawn request's first program as fields. Returns the bytes used. */
size_t pmi_parse_program(const char *text, size_t size, struct bytes *fields);

/* False if those lines are not the ones that they announce, because some value had a newline. */
bool pmi_program_is_sound(const struct bytes *fields);

/* Append a value as MPICH will read it from an answer, and a NUL. */
void pmi_escape(const char *value, struct bytes *text);

/* Add the words of an answer as fields, with that undone. */
void pmi_parse_answer(const char *line, size_t size, struct bytes *fields);

/* Set `text`, of PMI_VALUE_MAX bytes, to the value of PMI_process_mapping for ranks on the given
 * nodes. Returns false if it does not fit, and MPICH must compare host names instead. */
bool pmi_format_mapping(const unsigned *nodes, size_t count, char *text);

/* The number by which MPICH names the shared memory of a key-value space's processes. */
uint32_t pmi_world_id(const char *name);

#endif

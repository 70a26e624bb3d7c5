/* The text of PMI-1, by which MPICH talks to its launcher (Flux's RFC 13, and MPICH's 1.2). */
#ifndef JOBS_PROTOCOL_PMI_FORMAT_H
#define JOBS_PROTOCOL_PMI_FORMAT_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"

enum {
    PMI_NAME_MAX = 256,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = 1024,
};

/* The size of the first request with its last newline, or 0 if it has not all arrived. A spawn
 * request is several lines for each program; any other is one line. */
size_t pmi_request_size(const char *text, size_t size);

/* Add a one-line request's words as fields. MPICH does not escape the spaces in a service's name,
 * so that runs up to the port, or to the end. */
void pmi_parse_line(const char *line, size_t size, struct bytes *fields);

/* Add the lines of a spawn request's first program as fields. Returns the bytes used. */
size_t pmi_parse_program(const char *text, size_t size, struct bytes *fields);

/* Set `text`, of PMI_VALUE_MAX bytes, to the value of PMI_process_mapping for ranks on the given
 * nodes. Returns false if it does not fit, and MPICH must compare host names instead. */
bool pmi_format_mapping(const unsigned *nodes, size_t count, char *text);

/* The number by which MPICH names the shared memory of a key-value space's processes. */
uint32_t pmi_world_id(const char *name);

#endif

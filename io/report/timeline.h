/* The picture of a file's time: a lane for each rank that read or wrote it. */
#ifndef IO_REPORT_TIMELINE_H
#define IO_REPORT_TIMELINE_H

#include <jansson.h>
#include <stdio.h>

/* A heading, a key and an inline SVG; or nothing for a file that has no lanes. */
void timeline_write(FILE *out, const json_t *file);

#endif

/* The picture of one call, and the escaping that the whole page relies on. */
#ifndef IO_REPORT_PICTURE_H
#define IO_REPORT_PICTURE_H

#include <jansson.h>
#include <stdio.h>

/* Write text, which may be NULL, so that HTML only displays it. */
void html_text(FILE *out, const char *text);

/* The same for the end of a long name, which is where the names of nodes differ. */
void html_short_name(FILE *out, const char *name);

/* The class that gives the aggregator at `index` its colour. */
static inline int colour_of(size_t index)
{
    return (int)(index % 8);
}

/* An inline SVG: the ranks' requests above the file, and the aggregators below it. `nodes` is from
 * io_nodes_by_rank(). Writes nothing for a call that is not known to have touched the file. */
void picture_write(FILE *out, const json_t *file, const json_t *nodes, const json_t *call);

#endif

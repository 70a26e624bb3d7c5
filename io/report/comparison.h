/* Two jobs' reports side by side. */
#ifndef IO_REPORT_COMPARISON_H
#define IO_REPORT_COMPARISON_H

#include <jansson.h>
#include <stdio.h>

/* A new object, as man/ringd-io.7 describes it. */
json_t *comparison_of(const json_t *first, const json_t *second);

void comparison_write(FILE *out, const json_t *comparison);

#endif

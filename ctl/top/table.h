/* The report of "ringctl top" as text. */
#ifndef CTL_TOP_TABLE_H
#define CTL_TOP_TABLE_H

#include <jansson.h>
#include <stdio.h>

/* Print a report of survey_compare(), shortening its lists so as to fit `rows` lines if it can. */
void table_print(FILE *out, const json_t *report, size_t rows);

#endif

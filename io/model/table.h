/* Tables of whole numbers, stored as one JSON string each. As objects they would take a traced
 * program ten times as long to build, and those of 4,096 ranks would not fit in the registry. */
#ifndef IO_MODEL_TABLE_H
#define IO_MODEL_TABLE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/util.h"

/* All zeros is an empty table. */
struct io_table {
    char *text;
    size_t size;
    size_t capacity;
};

/* Add a row, or nothing if memory runs out. */
void io_table_add(struct io_table *table, const int64_t *row, size_t columns);
#define IO_TABLE_ADD(table, ...) \
    io_table_add(table, (const int64_t[]){ __VA_ARGS__ }, COUNT_OF(((int64_t[]){ __VA_ARGS__ })))

/* A new string, which leaves the table empty. */
json_t *io_table_finish(struct io_table *table);

/* A new array with an object for each whole row. `columns` has their names, between spaces. One
 * whose name ends in "seconds" is stored as microseconds, and becomes a real number. */
json_t *io_table_read(const json_t *stored, const char *columns);

/* For such a column. It rounds up, so that only no time at all is 0. */
static inline int64_t io_table_time(int64_t ns)
{
    return (MAX(ns, 0) + 999) / 1000;
}

#endif

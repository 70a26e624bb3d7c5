/* Compact JSON, written straight to its text. It is for what is large and often written, where
 * Jansson's tree takes over ten times as long. Fields that come in order of their names give just
 * what json_dumps() does with JSON_COMPACT and JSON_SORT_KEYS.
 *
 * `field` is NULL for an item of an array, or for the whole. */
#ifndef BASE_WRITER_H
#define BASE_WRITER_H

#include <stdint.h>

#include "lib/base/bytes.h"

/* Begin an object or an array with '{' or '[', and end it with '}' or ']'. */
void writer_open(struct bytes *text, const char *field, char bracket);
void writer_close(struct bytes *text, char bracket);

void writer_integer(struct bytes *text, const char *field, int64_t value);

/* The same, but 0 is left out. */
void writer_number(struct bytes *text, const char *field, uint64_t value);

/* `value` must be printable ASCII. */
void writer_string(struct bytes *text, const char *field, const char *value);

/* A value that is JSON already. */
void writer_raw(struct bytes *text, const char *field, const char *value, size_t size);

#endif

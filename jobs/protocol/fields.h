/* Fields, each "KEY=VALUE" and a zero byte, kept in a queue of bytes. A key may repeat. */
#ifndef JOBS_PROTOCOL_FIELDS_H
#define JOBS_PROTOCOL_FIELDS_H

#include <stdint.h>

#include "lib/base/bytes.h"

/* Append one field, as in fields_add(&fields, "job=%u", job). */
void fields_add(struct bytes *fields, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The value of the next field called `key` after the value `previous`, or NULL. */
const char *fields_next(const struct bytes *fields, const char *key, const char *previous);

/* The first such value, or NULL; the same as a number, or 0. */
const char *fields_get(const struct bytes *fields, const char *key);
uint64_t fields_number(const struct bytes *fields, const char *key);

#endif

/* A growing queue of bytes, and the fields kept in one. For the agent and ringctl: running out of
 * memory ends the program, which ends its job cleanly like any other loss. */
#ifndef AGENT_BYTES_H
#define AGENT_BYTES_H

#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty queue. */
struct bytes {
    char *data;
    size_t size;
    size_t consumed; /* allocated before `data` */
    size_t capacity;
};

/* Returns `allocated`, or ends the program if it is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));

/* Room for `size` more bytes at the end. Add to `bytes->size` what was written there. */
char *bytes_reserve(struct bytes *bytes, size_t size);
void bytes_append(struct bytes *bytes, const void *data, size_t size);
void bytes_consume(struct bytes *bytes, size_t size);
void bytes_clear(struct bytes *bytes);

/* Append one field, as in fields_add(&fields, "job=%u", job). */
void fields_add(struct bytes *fields, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The value of the next field called `key` after the value `previous`, or NULL. */
const char *fields_next(const struct bytes *fields, const char *key, const char *previous);

/* The first such value, or NULL; the same as a number, or 0. */
const char *fields_get(const struct bytes *fields, const char *key);
uint64_t fields_number(const struct bytes *fields, const char *key);

#endif

/* A growing queue of bytes, and the fields kept in one. */
#include "agent/bytes.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

void *must(void *allocated)
{
    if (allocated == NULL)
        errx(EXIT_FAILURE, "out of memory");
    return allocated;
}

char *bytes_reserve(struct bytes *bytes, size_t size)
{
    if (bytes->data == NULL || bytes->consumed + bytes->size + size > bytes->capacity) {
        char *base = NULL;
        if (bytes->data != NULL)
            base = memmove(bytes->data - bytes->consumed, bytes->data, bytes->size);
        /* Half stays free, so that each byte is moved a bounded number of times. */
        size_t wanted = 2 * bytes->size + size + 1;
        if (base == NULL || wanted > bytes->capacity) {
            base = must(realloc(base, wanted));
            bytes->capacity = wanted;
        }
        bytes->data = base;
        bytes->consumed = 0;
    }
    return bytes->data + bytes->size;
}

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

void bytes_consume(struct bytes *bytes, size_t size)
{
    if (size == 0)
        return;
    bytes->data += size;
    bytes->consumed += size;
    bytes->size -= size;
}

void bytes_clear(struct bytes *bytes)
{
    if (bytes->data != NULL)
        free(bytes->data - bytes->consumed);
    *bytes = (struct bytes){ 0 };
}

void fields_add(struct bytes *fields, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *field;
    int length = vasprintf(&field, format, arguments);
    va_end(arguments);
    bytes_append(fields, must(length < 0 ? NULL : field), (size_t)length + 1);
    free(field);
}

const char *fields_next(const struct bytes *fields, const char *key, const char *previous)
{
    size_t key_length = strlen(key);
    size_t at = previous != NULL ? (size_t)(previous - fields->data) + strlen(previous) + 1 : 0;
    while (at < fields->size) {
        const char *field = fields->data + at;
        size_t length = strnlen(field, fields->size - at);
        at += length + 1;
        if (at <= fields->size && strncmp(field, key, key_length) == 0 && field[key_length] == '=')
            return field + key_length + 1;
    }
    return NULL;
}

const char *fields_get(const struct bytes *fields, const char *key)
{
    return fields_next(fields, key, NULL);
}

uint64_t fields_number(const struct bytes *fields, const char *key)
{
    const char *text = fields_get(fields, key);
    uint64_t number;
    return text != NULL && text_to_number(text, 0, UINT64_MAX, &number) ? number : 0;
}

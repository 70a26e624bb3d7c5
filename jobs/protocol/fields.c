/* Fields kept in a queue of bytes. */
#include "jobs/protocol/fields.h"

#include <stdarg.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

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

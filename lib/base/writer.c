/* Compact JSON, written straight to its text. */
#include "lib/base/writer.h"

#include <string.h>

static void put(struct bytes *text, char character)
{
    bytes_append(text, &character, 1);
}

void writer_raw(struct bytes *text, const char *field, const char *value, size_t size)
{
    size_t length = field ? strlen(field) : 0;
    char *start = bytes_reserve(text, length + sizeof ",\"\":" + size), *at = start;
    if (text->size > 0 && at[-1] != '{' && at[-1] != '[')
        *at++ = ',';
    if (field) {
        *at++ = '"';
        at = mempcpy(mempcpy(at, field, length), "\":", 2);
    }
    text->size += (size_t)((char *)mempcpy(at, value, size) - start);
}

void writer_open(struct bytes *text, const char *field, char bracket)
{
    writer_raw(text, field, &bracket, 1);
}

void writer_close(struct bytes *text, char bracket)
{
    put(text, bracket);
}

void writer_integer(struct bytes *text, const char *field, int64_t value)
{
    char digits[sizeof "-9223372036854775808"];
    size_t first = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest != 0);
    if (value < 0)
        digits[--first] = '-';
    writer_raw(text, field, digits + first, sizeof digits - first);
}

void writer_number(struct bytes *text, const char *field, uint64_t value)
{
    if (value != 0)
        writer_integer(text, field, (int64_t)value);
}

void writer_string(struct bytes *text, const char *field, const char *value)
{
    writer_raw(text, field, "\"", 1);
    char *start = bytes_reserve(text, 2 * strlen(value) + 1), *at = start;
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\')
            *at++ = '\\';
        *at++ = *value;
    }
    *at++ = '"';
    text->size += (size_t)(at - start);
}

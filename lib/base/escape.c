/* Any bytes as printable ASCII. */
#include "lib/base/escape.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>

char *escape_text(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789ABCDEF";
    char *text = malloc(3 * size + 1), *to = text;
    if (!text)
        return NULL;
    for (const unsigned char *from = bytes; size > 0; size--, from++) {
        if (*from >= ' ' && *from <= '~' && *from != '%' && *from != '"' && *from != '\\') {
            *to++ = (char)*from;
        } else {
            *to++ = '%';
            *to++ = digits[*from >> 4];
            *to++ = digits[*from & 15];
        }
    }
    *to = '\0';
    return text;
}

static bool is_escape(const char *text)
{
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

size_t escape_undo(char *text)
{
    size_t size = 0;
    for (const char *from = text; *from != '\0'; size++) {
        bool escaped = is_escape(from);
        text[size] = escaped ? (char)strtoul((char[]){ from[1], from[2], '\0' }, NULL, 16) : *from;
        from += escaped ? 3 : 1;
    }
    text[size] = '\0';
    return size;
}

size_t escape_size(const char *text)
{
    size_t size = 0;
    for (; *text != '\0'; size++)
        text += is_escape(text) ? 3 : 1;
    return size;
}

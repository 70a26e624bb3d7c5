/* Putting any bytes into JSON. */
#include "lib/base/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Jansson is the judge of what is valid. */
static bool is_text(const char *bytes, size_t size)
{
    json_t *text = json_stringn(bytes, size);
    bool valid = text != NULL;
    json_decref(text);
    return valid;
}

bool utf8_valid(const char *bytes)
{
    return is_text(bytes, strlen(bytes));
}

/* The length of the UTF-8 character at `bytes`, or 0. */
static size_t character_length(const char *bytes)
{
    size_t most = strnlen(bytes, 4);
    for (size_t length = 1; length <= most; length++) {
        if (is_text(bytes, length))
            return length;
    }
    return 0;
}

json_t *utf8_json_string(const char *bytes)
{
    json_t *text = json_string(bytes);
    if (text != NULL)
        return text;
    char *escaped = malloc(4 * strlen(bytes) + 1);
    if (escaped == NULL)
        return NULL;
    size_t used = 0;
    while (*bytes != '\0') {
        size_t length = character_length(bytes);
        if (length == 0) {
            used += (size_t)snprintf(escaped + used, 5, "\\x%02x", (unsigned char)*bytes++);
        } else {
            memcpy(escaped + used, bytes, length);
            used += length;
            bytes += length;
        }
    }
    text = json_stringn(escaped, used);
    free(escaped);
    return text;
}

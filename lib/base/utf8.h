/* Putting paths and arguments, which may hold any byte, into JSON, which must be UTF-8. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <jansson.h>
#include <stdbool.h>

bool utf8_valid(const char *bytes);

/* A new JSON string in which bytes that are not UTF-8 read \xNN, or NULL when out of memory. */
json_t *utf8_json_string(const char *bytes);

#endif

/* The fields of a JSON object. One that is absent, or of another type, reads as "" or 0. */
#ifndef BASE_OBJECT_H
#define BASE_OBJECT_H

#include <jansson.h>
#include <stdint.h>

static inline const char *text_at(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text != NULL ? text : "";
}

static inline long long number_at(const json_t *object, const char *field)
{
    return json_integer_value(json_object_get(object, field));
}

/* A negative number reads as 0 too. */
static inline uint64_t unsigned_at(const json_t *object, const char *field)
{
    long long number = number_at(object, field);
    return number > 0 ? (uint64_t)number : 0;
}

static inline double real_at(const json_t *object, const char *field)
{
    return json_number_value(json_object_get(object, field));
}

/* Add to a whole number. A sum that is too large wraps round. */
static inline void add_at(json_t *object, const char *field, long long more)
{
    uint64_t sum = (uint64_t)number_at(object, field) + (uint64_t)more;
    json_object_set_new(object, field, json_integer((json_int_t)sum));
}

/* Where an array has an equal value, or its size. */
static inline size_t index_in(const json_t *array, const json_t *wanted)
{
    size_t i = 0;
    while (i < json_array_size(array) && !json_equal(json_array_get(array, i), wanted))
        i++;
    return i;
}

#endif

/* An error's words, carried up to the one place that shows them. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdarg.h>

struct error {
    char text[1024]; /* what failed, on which value, why, and what to do next */
};

/* Replace the text, cutting it short if need be. Always returns -1, for `return error_set(...)`. */
int error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
int error_vset(struct error *error, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Add to the text, as far as there is room. */
void error_append(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Put "CONTEXT: " before the text. Always returns -1. */
int error_wrap(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

/* An error's words, carried up to the one place that shows them. */
#include "lib/base/error.h"

#include <stdio.h>
#include <string.h>

int error_vset(struct error *error, const char *format, va_list arguments)
{
    vsnprintf(error->text, sizeof error->text, format, arguments);
    return -1;
}

int error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, format, arguments);
    va_end(arguments);
    return -1;
}

void error_append(struct error *error, const char *format, ...)
{
    size_t used = strlen(error->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text + used, sizeof error->text - used, format, arguments);
    va_end(arguments);
}

int error_wrap(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    struct error context;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&context, format, arguments);
    va_end(arguments);
    return error_set(error, "%s: %s", context.text, cause.text);
}

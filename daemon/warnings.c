/* A list of warnings. */
#include "daemon/warnings.h"

#include "lib/base/alloc.h"
#include "lib/base/error.h"
#include "lib/base/utf8.h"

json_t *warnings_add(json_t *warnings, enum warning_kind kind, const char *format, ...)
{
    if (json_array_size(warnings) >= WARNINGS_MAX)
        return NULL;
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&words, format, arguments);
    va_end(arguments);
    json_t *warning = must(
        json_pack("{s:s, s:o}", "kind", warning_name(kind), "text", utf8_json_string(words.text)));
    json_array_append_new(warnings, warning);
    return warning;
}
